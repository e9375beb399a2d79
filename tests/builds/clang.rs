//! `regatta cc` does what clang does, but for the allocator.

use crate::sandbox::{PROGRAM, assert_says};
use crate::{FUNCTIONS, installed, take_allocated, trace};

const ASSEMBLY: &str = ".globl extra\nextra: ret\n.section .note.GNU-stack,\"\",@progbits\n";

#[test]
fn every_level_is_allocated_and_runs() {
    let sandbox = installed();
    for level in ["-O0", "-O1", "-O2", "-O3", "-Os", "-Oz", "-Og"] {
        sandbox
            .succeed(&format!("regatta cc --strict {} {level} -Werror a.c -o a", trace(&sandbox)));
        assert_eq!(sandbox.succeed("a"), "42\n", "{level}");
        assert_eq!(take_allocated(&sandbox), FUNCTIONS, "{level}");
    }
}

#[test]
fn a_command_that_generates_no_code_is_clangs_own() {
    let sandbox = installed();
    sandbox.write("b.s", ASSEMBLY);
    sandbox.write("c.S", ASSEMBLY);
    sandbox.write("flags", "-E a.c");
    sandbox.succeed("clang-19 -O2 -c a.c");
    for arguments in [
        "--version",
        "-v",
        "-V",
        "-hash",
        "-dumpmachine",
        "-print-prog-name=ld",
        "-E a.c",
        "-M a.c",
        "@flags",
        "-E -- a.c",
        "-fsyntax-only -Werror a.c",
        "-Werror -c b.s -o -",
        "-Werror -c c.S -o -",
        "-Werror -flto -c a.c -o -",
        "-Werror -S -emit-llvm a.c -o -",
        "-Werror a.o -o a",
        "-c missing.c",
        "--no-such-option a.c",
    ] {
        let run = |compiler| sandbox.command(&format!("{compiler} {arguments}")).output().unwrap();
        assert_eq!(run("regatta cc --strict"), run("clang-19"), "{arguments}");
    }
}

#[test]
fn assembly_response_files_and_standard_input_mix_with_c() {
    let sandbox = installed();
    let cc = format!("regatta cc --strict {}", trace(&sandbox));
    sandbox.write("b c.s", ASSEMBLY);
    sandbox.write("flags", "-O2 -Werror -MD '-I\"a\n -E' a.c 'b c.s' -o a");
    sandbox.succeed(&format!("{cc} @flags"));
    assert_eq!(sandbox.succeed("a"), "42\n");
    assert_eq!(take_allocated(&sandbox), FUNCTIONS);

    sandbox.command(&format!("{cc} -O2 -S -xc - -o a.s")).write_stdin(PROGRAM).assert().success();
    assert_eq!(sandbox.link_and_run("a.s"), "42\n");
    assert_eq!(take_allocated(&sandbox), FUNCTIONS);
}

#[test]
fn a_response_file_may_be_a_pipe() {
    let sandbox = installed();
    sandbox.write("b.c", "int main(void) { return X; }");
    sandbox.write("nested", "'-DY=a b' @/dev/stdin");
    sandbox.write("flags", "-DX=0 -c");
    sandbox.succeed("mkfifo fifo");
    let cc = format!("regatta cc --strict {} b.c", trace(&sandbox));
    for script in [
        format!("{cc} @<(cat flags)"),
        format!("{cc} @/dev/stdin <flags"),
        format!("cat flags | {cc} @nested"),
        format!("cat flags >fifo & echo @fifo | {cc} -fno-integrated-cc1 @/dev/stdin"),
    ] {
        sandbox.command("bash -c").arg(&script).assert().success().stderr("");
        assert_eq!(take_allocated(&sandbox), ["main"], "{script}");
        std::fs::remove_file(sandbox.path("b.o")).unwrap();
    }
}

#[test]
fn exceptions_are_thrown_and_caught() {
    let sandbox = installed();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/mir-tests/exception_catch.cpp");
    for compiler in ["regatta c++", "regatta-c++"] {
        let mut build =
            sandbox.command(&format!("{compiler} --strict {} -O2 -o a", trace(&sandbox)));
        build.arg(source).assert().success();
        sandbox.succeed("a");
        assert!(take_allocated(&sandbox).contains(&"main".to_owned()));
    }
}

#[test]
fn lto_allocates_in_the_link() {
    let sandbox = installed();
    let cc = format!("regatta cc --strict {}", trace(&sandbox));
    // lld compiles bitcode whether or not the link says `-flto`.
    for (compile, link) in [("-flto", "-flto"), ("-flto=thin", "-flto=thin"), ("-flto", "-O2")] {
        sandbox.succeed(&format!("{cc} -O2 -Werror {compile} -c a.c"));
        assert!(take_allocated(&sandbox).is_empty());
        sandbox.succeed(&format!("{cc} -Werror {link} -fuse-ld=lld a.o -o a"));
        assert_eq!(sandbox.succeed("a"), "42\n");
        assert_eq!(take_allocated(&sandbox), FUNCTIONS, "{compile} {link}");
    }
}

#[test]
fn what_the_plugin_cannot_reach_is_never_passed_over_in_silence() {
    let sandbox = installed();
    for (flags, cause) in [("-flto", "add `-fuse-ld=lld`"), ("-mllvm -regalloc=basic", "another")] {
        sandbox.fail(&format!("regatta cc --strict -O2 {flags} a.c -o a"), &[cause]);
        let built = sandbox.command(&format!("regatta cc -O2 {flags} a.c -o a")).assert().success();
        assert_says(&built, &["warning", cause]);
        assert_eq!(sandbox.succeed("a"), "42\n");
    }
}

#[test]
fn the_command_line_overrides_the_environment() {
    let sandbox = installed();
    let compile = |variable: &str, options: &str| {
        let mut command = sandbox.command(&format!("regatta cc {options}-O2 -c a.c"));
        command.env("REGATTA_OPTIONS", variable).assert()
    };
    let variable = format!("--strict --only 'fir*' {}", trace(&sandbox));
    compile(&variable, "").success();
    assert_eq!(take_allocated(&sandbox), ["first"]);
    compile(&variable, "--only third ").success();
    assert_eq!(take_allocated(&sandbox), ["third"]);
    assert_says(&compile("--allocator none", "").code(1), &["REGATTA_OPTIONS", "allocators are"]);
    assert_says(&compile("-O3", "").code(1), &["REGATTA_OPTIONS", "unexpected argument"]);
}

#[test]
fn a_dumped_problem_replays_at_the_same_cost() {
    let sandbox = installed();
    let options = "--max-registers 4 --reserve rbx --dump out --function third";
    sandbox.succeed(&format!("regatta cc --strict {options} {} -O2 a.c -o a", trace(&sandbox)));
    assert_eq!(sandbox.succeed("a"), "42\n");
    assert!(!sandbox.path("out/a.c/main").exists());
    sandbox.succeed("regatta replay --stats-file replayed.json out/a.c/third/problem.json");
    let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    let built = json(sandbox.read("stats.jsonl").lines().find(|l| l.contains("third")).unwrap());
    let replayed = json(&sandbox.read("replayed.json"));
    assert!(built["cost"].as_f64().unwrap() > 0.0);
    assert_eq!(replayed["modules"][0]["functions"][0]["cost"], built["cost"]);
}
