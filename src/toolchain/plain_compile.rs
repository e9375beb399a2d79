//! Recognises the command that most of a build consists of: one C or C++ file to an object.
//!
//! Asking clang about a command takes as long as compiling a small file. So the flags that cannot
//! change its jobs are listed here. A flag that is missing costs that time and nothing else.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const EXTENSIONS: [&str; 7] = ["c", "cc", "cpp", "cxx", "c++", "i", "ii"];

const WORDS: &str = "-MD -MMD -MP -O -O0 -O1 -O2 -O3 -Ofast -Og -Os -Oz -Qunused-arguments -ansi \
    -g -g0 -g1 -g2 -g3 -m32 -m64 -marm -mthumb -nostdinc -nostdinc++ -pedantic -pedantic-errors \
    -pipe -pthread -w";

/// How the flags start that may go on in any way. None of those takes the next word.
const PREFIXES: &str = "--sysroot= -D -I -U -gdwarf -ggdb -gline-tables-only -isystem/ -mabi= -maes \
    -march= -mavx -mbmi -mbranch-protection= -mcmodel= -mcpu= -mf16c -mfloat-abi= -mfma -mfpmath= \
    -mfpu= -mlzcnt -mno- -momit-leaf-frame-pointer -mpclmul -mpopcnt -msse -mssse3 -mtune= -std= \
    -stdlib=";

/// The same for what follows `-f` or `-fno-`.
const FEATURES: &str = "PIC PIE asynchronous-unwind-tables bracket-depth= builtin cf-protection \
    color-diagnostics common constexpr- data-sections debug-prefix-map= delete-null-pointer-checks \
    diagnostics-color exceptions fast-math file-prefix-map= fp-contract= freestanding \
    function-sections inline macro-prefix-map= math-errno message-length= omit-frame-pointer \
    optimize-sibling-calls pic pie plt random-seed= rtti sanitize semantic-interposition \
    signed-char stack-clash-protection stack-protector strict-aliasing strict-overflow \
    template-depth= threadsafe-statics trapping-math trivial-auto-var-init= unroll-loops \
    unsigned-char unwind-tables visibility wrapv";

/// The flags whose value is the next word.
const WITH_VALUE: &str =
    "--sysroot -D -I -MF -MQ -MT -U -idirafter -imacros -include -iquote -isystem -o";

/// A command that is one job for clang's compiler, unless clang's own setup adds to it.
pub struct PlainCompile<'a> {
    pub source: &'a Path,
    /// The triple that it names, if any.
    pub target: Option<&'a OsStr>,
}

impl<'a> PlainCompile<'a> {
    pub fn of(arguments: &'a [OsString]) -> Option<Self> {
        let (mut sources, mut target, mut links) = (Vec::new(), None, true);
        let mut words = arguments.iter().map(OsString::as_os_str);
        while let Some(word) = words.next() {
            let mut value = || words.next().filter(|value| is_name(value));
            match &*word.to_string_lossy() {
                "-c" | "-S" => links = false,
                "-target" => target = Some(value()?),
                flag if flag.starts_with("--target=") => {
                    target = Some(word.to_str()?.strip_prefix("--target=")?.as_ref());
                }
                flag if entries(WITH_VALUE).any(|known| known == flag) => _ = value()?,
                flag if is_harmless(flag) => {}
                _ => sources.push(Some(Path::new(word)).filter(|path| is_source(path))?),
            }
        }
        let [source] = sources[..] else { return None };
        (!links).then_some(Self { source, target })
    }
}

fn entries(list: &'static str) -> impl Iterator<Item = &'static str> {
    list.split(' ')
}

/// Clang looks for response files and a few flags before it knows which words are values.
fn is_name(word: &OsStr) -> bool {
    !matches!(word.as_bytes(), [] | [b'-' | b'@', ..])
}

fn is_source(path: &Path) -> bool {
    is_name(path.as_os_str())
        && path.extension().is_some_and(|found| EXTENSIONS.iter().any(|known| found == *known))
}

fn is_harmless(flag: &str) -> bool {
    if let Some(feature) = flag.strip_prefix("-fno-").or(flag.strip_prefix("-f")) {
        return entries(FEATURES).any(|start| feature.starts_with(start));
    }
    // After a comma come flags for the preprocessor, the assembler or the linker.
    if let Some(warning) = flag.strip_prefix("-W") {
        let rest = warning.strip_prefix("p,-D").or(warning.strip_prefix("p,-U"));
        return !rest.unwrap_or(warning).contains(',');
    }
    entries(WORDS).any(|known| known == flag)
        || entries(PREFIXES).any(|start| flag.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::toolchain::clang_jobs::Listing;
    use crate::toolchain::{Llvm, llvm};

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(OsString::from).collect()
    }

    #[test]
    fn the_commands_of_common_build_tools_are_plain() {
        for line in [
            "-c a.c",
            "-DX=1 -I inc -Iother -O2 -g -std=gnu11 -fPIC -MD -MT a.o -MF a.o.d -o a.o -c a.c",
            "-Wall -Werror=vla -Wp,-D_FORTIFY_SOURCE=2 -fno-rtti -fsanitize=address,undefined -S a.c",
            "-include b.c -o c.c -c a.c",
        ] {
            assert_eq!(PlainCompile::of(&words(line)).expect(line).source, Path::new("a.c"));
        }
        let crossing = words("--target=wasm32 -target aarch64 -c a.cpp");
        assert_eq!(PlainCompile::of(&crossing).unwrap().target.unwrap(), "aarch64");
    }

    #[test]
    fn anything_else_is_for_clang_to_explain() {
        for line in ["a.c", "-c", "-c a.s", "-c a.cu", "-c a.h", "-c -", "-c @a.c", "-c a.c -o"] {
            assert!(PlainCompile::of(&words(line)).is_none(), "{line}");
        }
        let additions = "b.c|-E|-M|-###|-x cuda|-flto|-fembed-bitcode|-fno-integrated-as|\
            -fno-integrated-cc1|-fopenmp|-fsyntax-only|-emit-llvm|-save-temps|--config=a|\
            -mllvm -regalloc=basic|-Xclang -DX|-Wp,-DX,-mllvm|-Wa,-mllvm|-I @a|-o --driver-mode=cl";
        for addition in additions.split('|') {
            assert!(
                PlainCompile::of(&words(&format!("-c a.c {addition}"))).is_none(),
                "{addition}"
            );
        }
    }

    /// Clang lists its flags, so this covers every one that a prefix lets through.
    #[test]
    fn no_listed_flag_changes_clangs_jobs() {
        for major in regatta_bench::releases() {
            let clang = || Llvm::release(major, &["clang"]).command("clang").unwrap();
            let known = llvm::capture(clang().arg("--autocomplete=-")).unwrap().stdout;
            let known = known.lines().filter_map(|line| line.split('\t').next());
            let takes_no_value =
                |flag: &&str| !flag.ends_with('=') && entries(WITH_VALUE).all(|own| own != *flag);
            let accepted = known.filter(|flag| is_harmless(flag)).filter(takes_no_value);
            let accepted = Vec::from_iter(accepted.map(OsString::from));
            assert!(accepted.len() > 1000);
            // In both orders, since the later of two opposites wins.
            for mut flags in [accepted.clone(), accepted.into_iter().rev().collect()] {
                flags.extend(words("-c -xc /dev/null"));
                let listing = Listing::of(clang(), &flags).unwrap();
                assert!(listing.is_in_process && listing.jobs[0].generates_code());
            }
        }
    }
}
