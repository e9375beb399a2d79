//! Which LLVM a command works with, and what `regatta doctor` says of each.

use std::fs;
use std::os::unix::fs::symlink;

use regatta_bench::{newest_release, releases};

use crate::installed;
use crate::sandbox::{Sandbox, stdout};

/// Makes `tool` of `major` the unversioned one on `PATH`.
fn unversion(sandbox: &Sandbox, tool: &str, major: u32) {
    symlink(which::which(format!("{tool}-{major}")).unwrap(), sandbox.path(tool)).unwrap();
}

#[test]
fn a_stand_in_follows_the_unversioned_tool_and_the_plugin_does_not() {
    let (sandbox, newest) = (installed(), newest_release());
    for (command, tool) in [("cc", "clang"), ("c++", "clang++"), ("llc", "llc")] {
        unversion(&sandbox, tool, newest);
        for (option, major) in [("", newest), (" --llvm 19", 19)] {
            let said = sandbox.succeed(&format!("regatta {command}{option} --version"));
            assert!(said.contains(&format!("version {major}.")), "{command}{option}: {said}");
        }
    }
    sandbox.succeed("regatta cc --strict -O2 -flto -fuse-ld=lld a.c -o a");
    assert_eq!(sandbox.succeed("a"), "42\n");
    assert!(sandbox.succeed("readelf -p .comment a").contains(&format!("LLD {newest}.")));
    assert!(sandbox.succeed("regatta plugin").contains("/llvm-19-"));
}

#[test]
fn an_unsupported_unversioned_tool_is_passed_over() {
    let sandbox = installed();
    for version in ["14.0.6", "99.1.0"] {
        sandbox.install("clang", &format!("echo clang version {version}"));
        assert!(sandbox.succeed("regatta cc --version").contains("version 19."));
    }
}

#[test]
fn an_installation_borrows_no_headers_from_another() {
    let sandbox = Sandbox::with_ir(crate::PROGRAM);
    fs::copy(which::which("llc-19").unwrap(), sandbox.path("llc")).unwrap();
    sandbox
        .fail("regatta llc --strict --via plugin a.ll", &["has no `llvm-config`", "llvm-19-dev"]);
}

#[test]
fn the_doctor_tries_every_toolchain_and_names_what_is_wrong() {
    let sandbox = installed();
    let report = sandbox.succeed("regatta doctor");
    for major in releases() {
        let section = report.split(&format!("LLVM {major}.")).nth(1).unwrap();
        let rows = section.lines().skip(1).take_while(|line| line.starts_with(' '));
        let working = rows.filter(|row| row.ends_with(" works")).count();
        assert_eq!(working, if major == 19 { 5 } else { 4 }, "{report}");
    }
    assert!(report.contains("regatta cargo  works"), "{report}");

    // An installation of its own, without headers or clang.
    fs::copy(which::which("llc-19").unwrap(), sandbox.path("llc")).unwrap();
    sandbox.install("cargo", "echo out of order >&2; exit 1");
    let report = stdout(&sandbox.command("regatta doctor").assert().code(1));
    for expected in ["missing: install Debian's clang-19", "regatta cargo  FAILS", "out of order"] {
        assert!(report.contains(expected), "{report}");
    }
}
