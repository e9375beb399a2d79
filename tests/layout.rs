//! Imports in `src/` run one way, up the layers that `docs/architecture.md` describes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, ImplItem, Item, ItemMod, ItemUse, Meta, UseTree};

/// The children of one module, lowest first. Those of one layer may import each other one way.
struct Layers {
    parent: &'static str,
    layers: &'static [&'static [&'static str]],
    binds_tests: bool,
}

const LAYERS: [Layers; 3] = [
    Layers {
        parent: "crate",
        layers: &[
            &["diagnostic", "json", "symbol"],
            &["regalloc"],
            &["frontend"],
            &["toolchain"],
            &["driver"],
            &["compare"],
            &["cli"],
            &["fuzzing"],
        ],
        binds_tests: true,
    },
    Layers {
        parent: "crate::regalloc",
        layers: &[
            &["problem"],
            &["analysis"],
            &["problem_file", "frame"],
            &["check", "cost"],
            &["passes"],
            &["solvers", "revise"],
            &["allocators"],
            &["loops", "occupancy", "packets"],
        ],
        binds_tests: false,
    },
    Layers {
        parent: "crate::frontend",
        layers: &[
            &["target"],
            &["machine_function"],
            &["edits"],
            &["lower", "packets"],
            &["text", "plugin", "validation"],
        ],
        binds_tests: true,
    },
];

/// What a module may not name, outside its tests, whatever the layers allow.
const FORBIDDEN: [(&str, &[&str]); 4] = [
    // The checker must share no mistake with what it checks.
    (
        "crate::regalloc::check",
        &["crate::regalloc::analysis", "crate::regalloc::frame", "crate::regalloc::cost"],
    ),
    ("crate::regalloc", &["signal_hook", "libc", "rustix", "std::process", "std::fs"]),
    ("crate::frontend::text", &["crate::frontend::plugin"]),
    ("crate::frontend::plugin", &["crate::frontend::text"]),
];

/// Keeps imports that name each other from being followed for ever.
const MAX_HOPS: usize = 8;

#[derive(Default)]
struct Module {
    is_test: bool,
    /// The path, as written, for each name that a `use` brings in.
    aliases: BTreeMap<String, String>,
    /// Every path that it names, as written, and whether only tests do.
    paths: BTreeSet<(String, bool)>,
}

/// Modules by their paths, which start with `crate`.
#[derive(Default)]
struct Crate(BTreeMap<String, Module>);

/// Gives the text of a file under `src/`.
type Files<'a> = &'a dyn Fn(&str) -> Option<String>;

struct Reader<'a> {
    files: Files<'a>,
    modules: &'a mut Crate,
    module: String,
    is_test: bool,
}

impl Reader<'_> {
    fn module(&mut self) -> &mut Module {
        self.modules.0.entry(self.module.clone()).or_default()
    }

    fn note(&mut self, path: String) {
        let is_test = self.is_test;
        self.module().paths.insert((path, is_test));
    }

    fn read_file(&mut self, candidates: &[String]) {
        let text = candidates.iter().find_map(|name| (self.files)(name));
        let text = text.unwrap_or_else(|| panic!("there is none of {candidates:?}"));
        self.visit_file(&syn::parse_file(&text).unwrap_or_else(|e| panic!("{}: {e}", self.module)));
    }

    fn read_use(&mut self, prefix: &str, tree: &UseTree) {
        let (last, alias) = match tree {
            UseTree::Path(path) => {
                return self.read_use(&format!("{prefix}{}::", path.ident), &path.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|item| self.read_use(prefix, item));
            }
            UseTree::Glob(_) => return self.note(format!("{prefix}*")),
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        let path = format!("{prefix}{last}").trim_end_matches("::self").to_owned();
        let alias = alias.unwrap_or_else(|| path.rsplit("::").next().unwrap().to_owned());
        self.module().aliases.insert(alias, path.clone());
        self.note(path);
    }

    fn under(&mut self, attributes: &[Attribute], read: impl FnOnce(&mut Self)) {
        let is_for_tests = |attribute: &Attribute| match &attribute.meta {
            Meta::List(list) => list.path.is_ident("cfg") && list.tokens.to_string() == "test",
            other => other.path().is_ident("test"),
        };
        let outer = self.is_test;
        self.is_test |= attributes.iter().any(is_for_tests);
        read(self);
        self.is_test = outer;
    }
}

impl<'ast> Visit<'ast> for Reader<'_> {
    fn visit_item(&mut self, item: &'ast Item) {
        let attributes: &[Attribute] = match item {
            Item::Const(item) => &item.attrs,
            Item::Enum(item) => &item.attrs,
            Item::Fn(item) => &item.attrs,
            Item::Impl(item) => &item.attrs,
            Item::Mod(item) => &item.attrs,
            Item::Static(item) => &item.attrs,
            Item::Struct(item) => &item.attrs,
            Item::Use(item) => &item.attrs,
            _ => &[],
        };
        self.under(attributes, |this| visit::visit_item(this, item));
    }

    fn visit_impl_item(&mut self, item: &'ast ImplItem) {
        let attributes = if let ImplItem::Fn(function) = item { &function.attrs[..] } else { &[] };
        self.under(attributes, |this| visit::visit_impl_item(this, item));
    }

    fn visit_item_mod(&mut self, item: &'ast ItemMod) {
        let outer = self.module.clone();
        self.module = format!("{outer}::{}", item.ident);
        self.module().is_test = self.is_test;
        let stem = self.module["crate::".len()..].replace("::", "/");
        match &item.content {
            Some((_, items)) => items.iter().for_each(|item| self.visit_item(item)),
            None => self.read_file(&[format!("{stem}.rs"), format!("{stem}/mod.rs")]),
        }
        self.module = outer;
    }

    fn visit_item_use(&mut self, item: &'ast ItemUse) {
        self.read_use("", &item.tree);
    }

    fn visit_path(&mut self, path: &'ast syn::Path) {
        if path.segments.len() > 1 {
            self.note(Vec::from_iter(path.segments.iter().map(|s| s.ident.to_string())).join("::"));
        }
        visit::visit_path(self, path);
    }

    /// The arguments of macros and attributes, which `syn` leaves unparsed.
    fn visit_token_stream(&mut self, tokens: &'ast TokenStream) {
        let mut runs = vec![String::new()];
        for token in tokens.clone() {
            let run = runs.last_mut().unwrap();
            match token {
                TokenTree::Punct(mark) if mark.as_char() == ':' => run.push(':'),
                TokenTree::Ident(word) if run.ends_with("::") => *run += &word.to_string(),
                TokenTree::Ident(word) => runs.push(word.to_string()),
                TokenTree::Group(group) => {
                    self.visit_token_stream(&group.stream());
                    runs.push(String::new());
                }
                _ => runs.push(String::new()),
            }
        }
        let paths = runs.iter().map(|run| run.trim_matches(':')).filter(|run| run.contains("::"));
        paths.for_each(|path| self.note(path.to_owned()));
    }
}

/// The name of the child of `parent` that `path` lies in.
fn child<'p>(parent: &str, path: &'p str) -> Option<&'p str> {
    path.strip_prefix(parent)?.strip_prefix("::")?.split("::").next()
}

fn is_within(outer: &str, path: &str) -> bool {
    path == outer || child(outer, path).is_some()
}

fn has_layers(module: &str) -> bool {
    LAYERS.iter().any(|layers| layers.parent == module)
}

impl Crate {
    fn read(files: Files) -> Self {
        let mut modules = Self::default();
        let mut reader =
            Reader { files, modules: &mut modules, module: "crate".into(), is_test: false };
        reader.module();
        reader.read_file(&["lib.rs".into()]);
        modules
    }

    /// What `path` stands for in `module`. Re-exports are followed through modules that have layers;
    /// any other is in a layer itself, and so is checked where it stands.
    fn resolve(&self, module: &str, path: &str, hops: usize) -> String {
        let mut at = module.to_owned();
        for (index, segment) in path.split("::").enumerate() {
            let inner = format!("{at}::{segment}");
            let alias = self.0.get(&at).and_then(|module| module.aliases.get(segment));
            at = match (segment, alias) {
                ("crate", _) => "crate".to_owned(),
                ("self", _) => at,
                ("super", _) => at.rsplit_once("::").unwrap().0.to_owned(),
                _ if self.0.contains_key(&inner) => inner,
                (_, Some(alias)) if hops > 0 && (index == 0 || has_layers(&at)) => {
                    self.resolve(&at, alias, hops - 1)
                }
                _ if index == 0 => segment.to_owned(),
                _ => inner,
            };
        }
        at
    }

    fn imports(&self) -> impl Iterator<Item = Import<'_>> {
        self.0.iter().flat_map(move |(from, module)| {
            module.paths.iter().map(move |(path, is_test)| Import {
                from,
                to: self.resolve(from, path, MAX_HOPS),
                is_test: *is_test,
            })
        })
    }

    fn violations(&self) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        for layers in &LAYERS {
            self.check_layers(layers, &mut found);
        }
        for Import { from, to, .. } in self.imports().filter(|import| !import.is_test) {
            let rules = FORBIDDEN.iter().filter(|(module, _)| is_within(module, from));
            let banned = rules.flat_map(|(_, banned)| *banned).filter(|name| is_within(name, &to));
            found.extend(banned.map(|name| format!("{from} may not name {name}")));
        }
        found
    }

    fn check_layers(&self, layers: &Layers, found: &mut BTreeSet<String>) {
        let &Layers { parent, layers, binds_tests } = layers;
        let rank = |name| layers.iter().position(|layer| layer.contains(&name));
        let unplaced = (self.0.iter().filter(|(_, module)| !module.is_test))
            .filter_map(|(path, _)| child(parent, path).filter(|&name| rank(name).is_none()));
        found.extend(unplaced.map(|name| format!("{parent}::{name} is in no layer")));

        let imports =
            Vec::from_iter(self.imports().filter(|import| binds_tests || !import.is_test));
        let mut sideways = BTreeSet::new();
        for import in &imports {
            let Some((from, to)) = child(parent, import.from).zip(child(parent, &import.to)) else {
                continue;
            };
            if to == "*" {
                found.insert(format!("{} imports all of {parent}", import.from));
            } else if let Some((lower, upper)) = rank(from).zip(rank(to)) {
                if lower < upper {
                    found.insert(format!("{} imports {parent}::{to}, which is above", import.from));
                } else if lower == upper && from != to {
                    sideways.insert((from, to));
                }
            }
        }
        // Any other cycle has an edge that runs upwards. Edges that lead nowhere are on none.
        let leads_on = |edges: &BTreeSet<(&str, &str)>, to: &str| edges.iter().any(|e| e.0 == to);
        while let Some(&end) = sideways.iter().find(|(_, to)| !leads_on(&sideways, to)) {
            sideways.remove(&end);
        }
        found.extend(
            sideways.iter().map(|(from, to)| format!("{parent}::{from} imports {to}, in a cycle")),
        );
    }
}

struct Import<'a> {
    from: &'a str,
    to: String,
    is_test: bool,
}

#[test]
fn imports_run_one_way() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let modules = Crate::read(&|name| fs::read_to_string(source.join(name)).ok());
    let mut violations = modules.violations();
    for Layers { parent, layers, .. } in LAYERS {
        let paths = layers.concat().into_iter().map(|name| format!("{parent}::{name}"));
        let absent = paths.filter(|path| !modules.0.contains_key(path));
        violations.extend(absent.map(|path| format!("{path} does not exist")));
    }
    assert!(violations.is_empty(), "\n{}", Vec::from_iter(violations).join("\n"));
}

/// Of a small crate with `code` in place of the marker `/*NAME*/`.
fn violations_with(name: &str, code: &str) -> Vec<String> {
    let files = |file: &str| {
        let text = match file {
            "lib.rs" => {
                "mod diagnostic { /*diagnostic*/ } mod json { use crate::diagnostic::Span; }
                 mod regalloc; mod cli { use crate::regalloc::check; } pub use cli::main;
                 mod frontend { mod text { /*text*/ } mod plugin {} /*frontend*/ }"
            }
            "regalloc/mod.rs" => {
                "mod problem; mod analysis {} mod check { /*check*/ } mod passes {}
                 pub use passes::Plan; #[cfg(test)] mod testing { use super::passes; }"
            }
            "regalloc/problem.rs" => "/*problem*/",
            _ => return None,
        };
        Some(text.replace(&format!("/*{name}*/"), code))
    };
    Crate::read(&files).violations().into_iter().collect()
}

#[test]
fn an_upward_import_is_found_however_it_is_written() {
    for code in [
        "use crate::regalloc::passes::Plan;",
        "use super::{passes::{self as p}};",
        "use super::passes::*;",
        "use crate::regalloc::Plan;",
        "use crate::regalloc as core; fn f(_: core::passes::Plan) {}",
        "fn f() -> Vec<self::super::passes::Plan> {}",
        "fn f() { assert!(matches!(x, Some(crate::regalloc::passes::Plan { .. }))); }",
        "#[cfg(not(test))] impl A { fn f() { use super::passes; } }",
    ] {
        let expected = "crate::regalloc::problem imports crate::regalloc::passes, which is above";
        assert_eq!(violations_with("problem", code), [expected], "{code}");
    }
}

#[test]
fn each_rule_can_be_broken() {
    for (module, code, complaint) in [
        (
            "problem",
            "mod inner { use super::super::analysis; }",
            "inner imports crate::regalloc::analysis",
        ),
        ("problem", "#[test] fn f() { crate::main(); }", "imports crate::cli"),
        ("problem", "use super::*;", "imports all of crate::regalloc"),
        ("problem", "use std::{fmt, fs::File};", "may not name std::fs"),
        ("problem", "fn f() { ::libc::abort() }", "may not name libc"),
        ("check", "use super::analysis::Liveness;", "may not name crate::regalloc::analysis"),
        ("text", "use super::plugin;", "may not name crate::frontend::plugin"),
        ("diagnostic", "use crate::json;", "diagnostic imports json, in a cycle"),
        ("frontend", "mod helpers {}", "crate::frontend::helpers is in no layer"),
    ] {
        let found = violations_with(module, code);
        assert!(found.iter().any(|violation| violation.contains(complaint)), "{code}: {found:?}");
    }
}

#[test]
fn the_cores_tests_comments_and_strings_are_free() {
    for code in [
        "#[cfg(test)] mod tests { use std::fs; use crate::regalloc::{passes, testing}; }",
        "impl A { #[cfg(test)] fn f() { super::passes::run() } }",
        "/// See [`crate::cli`].\nconst TEXT: &str = \"crate::cli::main\";",
    ] {
        assert_eq!(violations_with("problem", code), [""; 0], "{code}");
    }
}
