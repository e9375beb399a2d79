//! `regatta compare --build`.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use assert_cmd::assert::Assert;
use serde_json::Value;
use walkdir::WalkDir;

use crate::compare::PRESSURE;
use crate::sandbox::{Sandbox, assert_says, stdout};

const MAKEFILE: &str = "CFLAGS = -O2 -g\nbench: main.o libmix.a\n\t$(CC) -s -o $@ $^\n\
                        libmix.a: mix.o\n\t$(AR) rcs $@ $^\n";
const MAIN: &str = "unsigned mix(void); int printf(const char *, ...);
                    int main(void) { for (int n = 0; n < 10; n++) printf(\"%u\\n\", mix()); }";

/// `mix`, in a library, is called 10 times.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("mix.c", PRESSURE.split("int main").next().unwrap());
    sandbox.write("main.c", MAIN);
    sandbox.write("Makefile", MAKEFILE);
    sandbox
}

fn compare(sandbox: &Sandbox, build: &str, bench: &str, options: &str) -> Assert {
    let mut command = sandbox.command(&format!("regatta compare --strict --json - {options}"));
    command.args(["--build", build, "--bench", bench]).assert()
}

fn report(outcome: Assert) -> Value {
    serde_json::from_str(&stdout(&outcome.success())).unwrap()
}

/// How many instructions each function executed in each build.
fn executed(report: &Value) -> BTreeMap<&str, Vec<u64>> {
    let counts = |function: &Value| {
        let builds = function["builds"].as_array().unwrap().iter();
        builds.map(|build| build["executed"]["instructions"].as_u64().unwrap()).collect()
    };
    let functions = report["functions"].as_array().unwrap().iter();
    functions.map(|function| (function["name"].as_str().unwrap(), counts(function))).collect()
}

fn assert_counts_mix(report: &Value) {
    let executed = executed(report);
    assert_eq!(Vec::from_iter(executed.keys().copied()), ["main", "mix", "next"]);
    assert!(executed["mix"].iter().all(|&count| count > 10_000), "{executed:?}");
    assert_ne!(executed["mix"][0], executed["mix"][1]);
}

fn snapshot(sandbox: &Sandbox) -> BTreeMap<PathBuf, impl PartialEq + std::fmt::Debug + use<>> {
    let state = |entry: walkdir::DirEntry| {
        let time = entry.metadata().unwrap().modified().unwrap();
        (entry.path().to_owned(), (time, fs::read(entry.path()).map(|bytes| bytes.len()).ok()))
    };
    WalkDir::new(sandbox.path("")).into_iter().flatten().map(state).collect()
}

#[test]
fn a_tree_that_is_built_already_is_built_afresh_and_left_alone() {
    let sandbox = project();
    sandbox.succeed("make CC=clang-19");
    std::os::unix::fs::symlink(sandbox.path("bench"), sandbox.path("alias")).unwrap();
    let before = snapshot(&sandbox);
    let options = "--allocators basic,irc,greedy --run --time --pairs 6";
    let report = report(compare(&sandbox, "make -j2", "./alias; pwd; touch result", options));
    assert_eq!(snapshot(&sandbox), before);
    assert_counts_mix(&report);
    assert_eq!(executed(&report)["mix"][0], executed(&report)["mix"][3]);
    assert_eq!(report["held_to"], "output");
    assert!(report["builds"][2]["compile_seconds"].as_f64().unwrap() > 0.0);
    assert!(report["setting"]["command"].as_str().unwrap().contains("--build 'make -j2'"));
    assert!(report["setting"]["clang"].as_str().unwrap().contains("version 19"));
    assert_eq!(report["setting"]["flags"], serde_json::json!(["-O2", "-g"]));
    assert_eq!(report["builds"][2]["run"]["wall_time"]["layouts"], 6);
}

#[test]
fn cmake_is_configured_afresh_and_its_shared_library_is_counted() {
    let sandbox = project();
    sandbox.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.13)\nproject(p C)\nadd_library(mix SHARED mix.c)\n\
         add_executable(bench main.c)\ntarget_link_libraries(bench mix)\n",
    );
    sandbox.succeed("cmake -B out -DCMAKE_C_COMPILER=clang-19");
    sandbox.succeed("cmake -B . -DCMAKE_C_COMPILER=clang-19");
    let (before, build) = (snapshot(&sandbox), "cmake -B out -DCMAKE_C_FLAGS=-O2 && make -C out");
    // These Makefiles would build in the original.
    for stale in ["make", "make -C out"] {
        assert_says(
            &compare(&sandbox, stale, "out/bench", "--run").code(1),
            &["build with greedy failed"],
        );
    }
    let report =
        report(compare(&sandbox, build, "out/bench", "--allocator irc --run --time --pairs 6"));
    assert_eq!(snapshot(&sandbox), before);
    assert_counts_mix(&report);
    assert_eq!(report["builds"][1]["run"]["wall_time"]["layouts"], 6);
}

#[test]
fn meson_builds_through_ninja() {
    let sandbox = project();
    sandbox.write("meson.build", "project('p', 'c')\nexecutable('bench', 'main.c', 'mix.c')\n");
    let build = "meson setup --buildtype=release out && ninja -C out";
    assert_counts_mix(&report(compare(&sandbox, build, "out/bench", "--allocator irc --run")));
}

#[test]
fn a_configure_scripts_tests_are_not_the_project() {
    let sandbox = project();
    sandbox.install(
        "configure",
        "set -e; $CC --version; echo '#include <stdio.h>' | $CC -E - >/dev/null
         echo 'int main(void) { return 0; }' >conftest.c; $CC conftest.c; ./a.out; rm conftest.c a.out
         echo 'nonsense' >conftest.c; if $CC -c conftest.c; then exit 1; fi
         printf 'all:\\n\\t%s -O2 main.c mix.c -o bench\\n' \"$CC\" >Makefile",
    );
    let options = "--allocator irc --run --time --pairs 6";
    let report = report(compare(
        &sandbox,
        "./configure && env -i PATH=$PATH HOME=$HOME make",
        "./bench",
        options,
    ));
    assert_counts_mix(&report);
    assert_eq!(report["builds"][1]["run"]["wall_time"]["layouts"], 6);
}

#[test]
fn lto_is_timed_without_figures_by_function() {
    let build = "$CC -O2 -flto -fuse-ld=lld main.c mix.c -o bench";
    let outcome = compare(&project(), build, "./bench", "--allocator irc --pairs 6");
    assert_says(&outcome, &["2 of 2 files have no figures by function: under LTO"]);
    assert_eq!(report(outcome)["builds"][1]["run"]["wall_time"]["pairs"], 6);
}

#[test]
fn mistakes_are_named() {
    let sandbox = project();
    for (build, bench, messages) in [
        (
            "echo no such target; exit 3",
            "./bench",
            &["the build with greedy failed", "no such target"],
        ),
        ("make CC=clang-19", "./bench", &["never called Regatta", "clang-19 -O2"]),
        ("$CC -flto main.c mix.c -o bench", "./bench", &["never called Regatta", "-fuse-ld=lld"]),
        ("make", "./misspelt", &["the benchmark exited with status 127", "misspelt"]),
        ("make", "ls", &["ran nothing that the build had made", "its own copy"]),
    ] {
        assert_says(&compare(&sandbox, build, bench, "--allocator irc").code(1), messages);
    }
    let outcome = sandbox.command("regatta compare --build make --only mix --only nix").assert();
    assert_says(&outcome.success(), &["no function matches `nix`"]);
    sandbox.fail("regatta compare --build make --run", &["need --bench"]);
    sandbox.command("regatta compare --build make main.c").assert().code(2);
}

#[test]
fn output_counts_only_if_greedy_repeats_it() {
    let (sandbox, options) = (project(), "--allocator irc --pairs 6");
    let varying = report(compare(&sandbox, "make", "./bench; date +%N", options));
    assert_eq!(varying["held_to"], "exit_status");
    let outcome = compare(&sandbox, "make", "./bench; cksum <mix.o", options);
    assert_says(&outcome.code(1), &["irc's build failed: line 11 of standard output"]);
}

#[test]
fn only_a_benchmark_that_keeps_to_one_core_shares_it() {
    let sandbox = project();
    let spin = "int main(void) { for (volatile long n = 0; n < 100000000; n = n + 1) {} }";
    sandbox.write("spin.c", spin);
    let lock = sandbox.path("lock");
    let exclusive = format!("mkdir '{0}' || exit 1; ./spin; rmdir '{0}'", lock.display());
    for (bench, why) in [
        ("./spin", None),
        ("./spin & ./spin; wait", Some("several threads")),
        ("./bench; sleep 0.1", Some("waits")),
        (&exclusive, Some("behaves differently beside another run")),
    ] {
        let report =
            report(compare(&sandbox, "make bench spin", bench, "--allocators greedy --pairs 6"));
        let time = &report["builds"][1]["run"]["wall_time"];
        assert_eq!(time["method"], if why.is_some() { "alternating" } else { "duet" }, "{time}");
        assert!(
            why.is_none_or(|why| time["why_alternating"].as_str().unwrap().contains(why)),
            "{time}"
        );
    }
}
