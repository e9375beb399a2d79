//! Clang is not asked about a plain compile, unless something besides the command may change it.

use std::fs;
use std::os::unix::fs::symlink;

use crate::sandbox::{Sandbox, assert_says};
use crate::{FUNCTIONS, installed, take_allocated, trace};

const COMPILE: &str = "regatta cc --strict -O2 -c a.c";

/// With a clang of its own first on the `PATH`, so that configuration files can be put beside it.
fn with_own_clang() -> Sandbox {
    let sandbox = installed();
    let clang = fs::canonicalize(which::which("clang-19").unwrap()).unwrap();
    fs::create_dir(sandbox.path("bin")).unwrap();
    sandbox.command("cp").arg(&clang).arg("bin").assert().success();
    symlink(clang.parent().unwrap().with_file_name("lib"), sandbox.path("lib")).unwrap();
    for tool in ["llc", "llvm-config"] {
        symlink(clang.with_file_name(tool), sandbox.path("bin").join(tool)).unwrap();
    }
    symlink("bin/clang", sandbox.path("clang-19")).unwrap();
    sandbox
}

/// The loader announces each program that starts.
fn clangs_started(sandbox: &Sandbox, line: &str) -> usize {
    let mut logged = sandbox.command(line);
    logged
        .env("LD_DEBUG", "libs")
        .env("LD_DEBUG_OUTPUT", sandbox.path("loader"))
        .assert()
        .success();
    let mut count = 0;
    for path in fs::read_dir(sandbox.path("")).unwrap().map(|entry| entry.unwrap().path()) {
        if path.file_stem().unwrap() == "loader" {
            let log = fs::read_to_string(&path).unwrap();
            let is_start = |line: &&str| line.contains("transferring control");
            count += log.lines().filter(is_start).filter(|line| line.contains("clang")).count();
            fs::remove_file(path).unwrap();
        }
    }
    count
}

#[test]
fn a_plain_compile_starts_clang_once() {
    let sandbox = with_own_clang();
    sandbox.succeed(COMPILE);
    let line = format!("regatta cc --strict {} -O2 -Wall -MD -c a.c -o a.o", trace(&sandbox));
    assert_eq!(clangs_started(&sandbox, &line), 1);
    assert_eq!(take_allocated(&sandbox), FUNCTIONS);
    assert_eq!(clangs_started(&sandbox, &format!("{line} -Xclang -DX")), 2);
}

#[test]
fn a_configuration_file_is_noticed_as_it_comes_and_goes() {
    let sandbox = with_own_clang();
    for _ in 0..2 {
        sandbox.write("bin/clang.cfg", "-mllvm -regalloc=basic");
        sandbox.fail(COMPILE, &["another allocator"]);
        fs::remove_file(sandbox.path("bin/clang.cfg")).unwrap();
        sandbox.succeed(COMPILE);
    }
}

#[test]
fn the_environment_may_edit_the_command() {
    let sandbox = installed();
    sandbox.succeed(COMPILE);
    let mut edited = sandbox.command(COMPILE);
    edited.env("CCC_OVERRIDE_OPTIONS", "+-mllvm +-regalloc=basic");
    assert_says(&edited.assert().code(1), &["another allocator"]);
}

#[test]
fn a_wrapper_around_clang_is_asked_every_time() {
    let sandbox = installed();
    sandbox.install("clang-19", r#"PATH=${PATH#*:} exec clang-19 "$@" $EXTRA"#);
    sandbox.succeed(COMPILE);
    let mut edited = sandbox.command(COMPILE);
    assert_says(&edited.env("EXTRA", "-mllvm -regalloc=basic").assert().code(1), &["another"]);
}
