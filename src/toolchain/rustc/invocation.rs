//! What one run of rustc is going to do about machine code.

use std::ffi::OsString;
use std::fs;

/// Its arguments as text, with files of arguments read.
pub struct Invocation(Vec<String>);

impl Invocation {
    pub fn new(arguments: &[OsString]) -> Self {
        let expand = |word: &OsString| {
            let word = word.to_string_lossy();
            match word.strip_prefix('@').and_then(|path| fs::read_to_string(path).ok()) {
                Some(text) => text.lines().map(str::to_owned).collect(),
                None => vec![word.into_owned()],
            }
        };
        Self(arguments.iter().flat_map(expand).collect())
    }

    /// The values of an option, whether they are joined to it or not.
    pub fn values(&self, option: &str) -> impl Iterator<Item = &str> {
        self.0.iter().enumerate().filter_map(move |(place, word)| {
            match word.strip_prefix(option)? {
                "" => self.0.get(place + 1).map(String::as_str),
                joined if option.starts_with("--") => joined.strip_prefix('='),
                joined => Some(joined),
            }
        })
    }

    /// The values of `-C name`, which are empty where it has none.
    pub fn codegen(&self, name: &str) -> impl Iterator<Item = &str> {
        self.values("-C").chain(self.values("--codegen")).filter_map(move |option| {
            let (key, value) = option.split_once('=').unwrap_or((option, ""));
            (key.replace('_', "-") == name).then_some(value)
        })
    }

    fn is_on(&self, name: &str) -> bool {
        self.codegen(name).last().is_some_and(|value| !["n", "no", "off", "false"].contains(&value))
    }

    fn has(&self, word: &str) -> bool {
        self.0.iter().any(|other| other == word)
    }

    /// Whether it is how cargo, and caches such as sccache, tell one compiler from another.
    pub fn asks_identity(&self) -> bool {
        self.0 == ["-vV"]
    }

    pub fn source(&self) -> Option<&str> {
        self.0.iter().map(String::as_str).find(|word| word.ends_with(".rs"))
    }

    fn crate_types(&self) -> impl Iterator<Item = &str> {
        self.values("--crate-type").flat_map(|types| types.split(','))
    }

    /// Whether it makes machine code for the product. That of a build script or a procedural macro
    /// runs only in the build.
    pub fn generates_code(&self) -> bool {
        let kinds = self.values("--emit").flat_map(|kinds| kinds.split(','));
        let mut kinds = kinds.filter_map(|kind| kind.split('=').next()).peekable();
        let is_for_the_build = self.crate_types().any(|kind| kind == "proc-macro")
            || self.values("--crate-name").any(|name| name.starts_with("build_script_"));
        self.source().is_some()
            && !is_for_the_build
            && (kinds.peek().is_none() || kinds.any(|kind| ["link", "obj", "asm"].contains(&kind)))
    }

    /// Whether the user has chosen an allocator of LLVM's.
    pub fn has_other_allocator(&self) -> bool {
        let mut flags = self.codegen("llvm-args").flat_map(str::split_whitespace);
        flags.any(|flag| flag.trim_start_matches('-').starts_with("regalloc="))
    }

    /// Why Regatta will not see its code, if it will not.
    pub fn obstacle(&self) -> Option<&'static str> {
        if self.has_other_allocator() {
            return Some("`-regalloc=` chooses another allocator");
        }
        // Cargo gives that flag to libraries under any LTO, and rustc then compiles them at the end.
        let is_final =
            self.has("--test") || self.crate_types().any(|kind| !["lib", "rlib"].contains(&kind));
        let links_with_regatta = self.codegen("linker").any(|name| name.ends_with("regatta-cc"));
        (self.is_on("linker-plugin-lto") && is_final && !links_with_regatta).then_some(
            "under `-Clinker-plugin-lto` the linker generates the code; drop that, or add \
             `-Clinker=regatta-cc -Clink-arg=-fuse-ld=lld`",
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Invocation {
        Invocation::new(&Vec::from_iter(line.split(' ').map(OsString::from)))
    }

    #[test]
    fn only_the_products_code_counts() {
        for (line, generates_code) in [
            ("a.rs", true),
            ("--crate-name a a.rs --crate-type lib --emit=dep-info,metadata,link", true),
            ("a.rs --emit asm=a.s", true),
            ("a.rs --emit=dep-info,metadata", false),
            ("--crate-name build_script_build build.rs --emit=link", false),
            ("a.rs --crate-type=proc-macro", false),
            ("- --crate-name ___ --print=file-names", false),
        ] {
            assert_eq!(parse(line).generates_code(), generates_code, "{line}");
        }
    }

    #[test]
    fn bitcode_is_an_obstacle_only_where_it_reaches_a_linker() {
        for (line, is_obstacle) in [
            ("--crate-type lib -C linker-plugin-lto", false),
            ("--crate-type bin -C lto=fat", false),
            ("--crate-type bin -Clinker-plugin-lto=no", false),
            ("--crate-type bin -Clinker-plugin-lto -Clinker=/bin/regatta-cc", false),
            ("--crate-type bin -Clinker-plugin-lto", true),
            ("--test --codegen linker_plugin_lto", true),
            ("--crate-type lib -Cllvm-args=--regalloc=basic", true),
        ] {
            assert_eq!(parse(line).obstacle().is_some(), is_obstacle, "{line}");
        }
    }
}
