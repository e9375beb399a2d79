//! `regatta cargo`, on a workspace with a build script, a procedural macro and a library for C.

use std::collections::BTreeSet;
use std::fs;
use std::net::TcpListener;

use assert_cmd::Command;
use regex::Regex;
use serde_json::Value;

use crate::sandbox::{Sandbox, assert_says, stdout};
use crate::{installed, take_allocated, trace};

const PRINTED: &str = "caught 7, dropped 8, sum 2276\n";

#[rustfmt::skip]
const FILES: [(&str, &str); 6] = [
    ("Cargo.toml", "[workspace]\n[package]\nname = 'unwind'\nedition = '2021'\n\
                    [dependencies]\nmacros = { path = 'macros' }\n\
                    [lib]\npath = 'lib.rs'\ncrate-type = ['cdylib']\n\
                    [[bin]]\nname = 'program'\npath = 'main.rs'\n"),
    ("main.rs", include_str!("unwind.rs")),
    ("lib.rs", "#[no_mangle] pub extern \"C\" fn answer() -> u32 { macros::answer!() }\n\
                #[test] fn answers() { assert_eq!(answer(), 42) }"),
    ("build.rs", "fn main() { println!(\"cargo::rerun-if-changed=build.rs\") }"),
    ("macros/Cargo.toml", "[package]\nname = 'macros'\nedition = '2021'\n\
                           [lib]\npath = 'lib.rs'\nproc-macro = true\n"),
    ("macros/lib.rs", "use proc_macro::TokenStream;\n\
                       #[proc_macro] pub fn answer(_: TokenStream) -> TokenStream { \"42\".parse().unwrap() }"),
];

fn workspace() -> Sandbox {
    let sandbox = installed();
    fs::create_dir(sandbox.path("macros")).unwrap();
    FILES.iter().for_each(|(name, text)| sandbox.write(name, text));
    sandbox
}

fn command(sandbox: &Sandbox, line: &str) -> Command {
    let mut command = sandbox.command(line);
    command.env_remove("CARGO_TARGET_DIR").env("CARGO_NET_OFFLINE", "true");
    command
}

fn has_allocated(sandbox: &Sandbox, name: &str) -> bool {
    take_allocated(sandbox).iter().any(|symbol| symbol.contains(name))
}

#[test]
fn neither_side_is_served_the_others_code() {
    let sandbox = workspace();
    for (cargo, allocator) in [
        ("cargo", None),
        ("regatta cargo --strict", Some("best")),
        ("regatta cargo --allocator=irc", Some("irc")),
        ("cargo", None),
        ("regatta cargo --strict", Some("best")),
    ] {
        command(&sandbox, &format!("{cargo} build --release")).assert().success();
        for product in ["program", "libunwind.so"] {
            let comment = sandbox.succeed(&format!("readelf -p .comment target/release/{product}"));
            let named = comment.split("--allocator=").skip(1).map(|rest| rest.split(')').next());
            // rustc does not optimise the shim for the memory allocator.
            let named = named.flatten().filter(|name| *name != "local");
            assert_eq!(Vec::from_iter(named), allocator.as_slice(), "{cargo}: {product}");
        }
    }
    let again = command(&sandbox, "regatta cargo --strict build --release").assert().success();
    assert!(!String::from_utf8_lossy(&again.get_output().stderr).contains("Compiling"));
}

#[test]
fn a_panic_unwinds_under_each_kind_of_lto() {
    let sandbox = workspace();
    for lto in ["off", "false", "thin", "fat"] {
        let line = format!("regatta cargo --strict {} run --release", trace(&sandbox));
        let mut cargo = command(&sandbox, &line);
        cargo.env("CARGO_PROFILE_RELEASE_LTO", lto).assert().success().stdout(PRINTED);
        assert!(has_allocated(&sandbox, "descend"), "{lto}");
    }
}

#[test]
fn a_crate_is_tested_installed_and_built_for_a_target() {
    let sandbox = workspace();
    let target = sandbox.succeed("rustc --print=host-tuple");
    for (arguments, function) in [
        ("test", "answers"),
        ("bench", "main"),
        ("install --path . --root root", "descend"),
        (&format!("build --target {}", target.trim()), "descend"),
    ] {
        let line = format!("regatta cargo --strict --stats-file stats.jsonl {arguments}");
        command(&sandbox, &line).assert().success();
        assert!(has_allocated(&sandbox, function), "{arguments}");
    }
}

#[test]
fn the_users_flags_and_wrapper_are_kept() {
    let sandbox = workspace();
    sandbox.install("wrapper", r#"echo "$@" >> "$(dirname "$0")/wrapped"; exec "$@""#);
    let mut cargo = command(&sandbox, &format!("regatta cargo {}", trace(&sandbox)));
    cargo.args(["--only", "*descend*", "--only", "a \"b\\ c", "run", "--release"]);
    cargo.env("RUSTC_WRAPPER", sandbox.path("wrapper")).env("RUSTFLAGS", "--cfg=mine");
    cargo.assert().success().stdout(PRINTED);
    assert!(sandbox.read("wrapped").lines().any(|l| l.contains("main.rs") && l.contains("=mine")));
    let allocated = take_allocated(&sandbox);
    assert!(!allocated.is_empty() && allocated.iter().all(|name| name.contains("descend")));
}

#[test]
fn a_rustc_with_an_unsupported_llvm_is_refused() {
    let sandbox = workspace();
    let root = sandbox.path("");
    fs::create_dir(sandbox.path("bin")).unwrap();
    sandbox.install("rustc", &format!("echo {}", root.display()));
    sandbox.install("bin/rustc", "echo 'release: 1.70.0'; echo 'LLVM version: 16.0.2'");
    let outcome = command(&sandbox, "regatta cargo build").env_remove("RUSTC").assert().code(1);
    assert_says(&outcome, &["rustc 1.70.0 has LLVM 16.0.2", "19 to 22", "rustup update"]);
}

#[test]
fn sccache_keeps_the_two_sides_apart() {
    let sandbox = workspace();
    sandbox.write("Cargo.toml", "[workspace]\n[package]\nname = 'a'\n[lib]\npath = 'a.rs'\n");
    sandbox.write("a.rs", "#[no_mangle] pub fn square(x: u32) -> u32 { x * x }");
    fs::remove_file(sandbox.path("build.rs")).unwrap();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let cached = |line: &str| {
        let mut command = command(&sandbox, line);
        command.env("RUSTC_WRAPPER", "sccache").env("SCCACHE_DIR", sandbox.path("cache"));
        command.env("SCCACHE_SERVER_PORT", port.to_string()).env("SCCACHE_IDLE_TIMEOUT", "120");
        stdout(&command.env("CARGO_INCREMENTAL", "0").assert().success())
    };
    for cargo in ["cargo", "regatta cargo --strict"].repeat(2) {
        cached("cargo clean");
        cached(&format!("{cargo} build --release"));
        let library = fs::read(sandbox.path("target/release/liba.rlib")).unwrap();
        let is_signed = memchr::memmem::find(&library, b"(--allocator=best").is_some();
        assert_eq!(is_signed, cargo != "cargo");
    }
    let summary = cached("sccache --stop-server");
    assert!(Regex::new(r"Cache hits +2\n").unwrap().is_match(&summary), "{summary}");
}

#[test]
fn a_build_scripts_c_is_allocated_on_request() {
    let sandbox = workspace();
    sandbox.write(
        "build.rs",
        r#"fn main() {
            println!("cargo::rerun-if-changed=a.c");
            let variable = |name| std::env::var(name).unwrap_or("cc".into());
            let mut cc = std::process::Command::new(variable("CC"));
            cc.args(["-O2", "-c", "a.c", "-o", &(variable("OUT_DIR") + "/a.o")]);
            assert!(cc.status().unwrap().success());
        }"#,
    );
    for option in ["--strict", "--cc"] {
        let line = format!("regatta cargo {option} --stats-file stats.jsonl build");
        command(&sandbox, &line).assert().success();
        assert_eq!(take_allocated(&sandbox).contains(&"third".to_owned()), option == "--cc");
    }
}

#[test]
fn compare_takes_a_cargo_project() {
    let sandbox = workspace();
    // Both builds would land here, in the user's own tree.
    fs::create_dir(sandbox.path(".cargo")).unwrap();
    sandbox.write(".cargo/config.toml", format!("build.target-dir = {:?}", sandbox.path("target")));
    let mut compare = command(&sandbox, "regatta compare --strict --run --time --pairs 6 --json -");
    let bench = "readelf -p .comment target/release/program | grep -c allocator= >> \"$LOG\"; \
                 target/release/program";
    compare.args(["--build", "cargo build --release", "--bench", bench]);
    let report = stdout(&compare.env("LOG", sandbox.path("log")).assert().success());
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(report["builds"].as_array().unwrap().len(), 2, "{report}");
    assert_eq!(BTreeSet::from_iter(sandbox.read("log").lines()), BTreeSet::from(["0", "1"]));
    assert!(!sandbox.path("target").exists());
}
