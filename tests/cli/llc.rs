use itertools::iproduct;
use regatta_bench::releases;

use crate::sandbox::{PROGRAM, Sandbox, assert_says, functions_in, stdout};

#[test]
fn takes_every_kind_of_input_and_names_outputs_as_llc_does() {
    let sandbox = Sandbox::with_mir(PROGRAM);
    sandbox.succeed("clang-19 -O2 -c -emit-llvm a.c -o b.bc");
    sandbox.succeed("llc-19 -stop-after=finalize-isel a.ll -o early.mir");
    sandbox.write("flags", "-O3 -mcpu x86-64\r\n-o 'c.s' a.ll\n");
    for (arguments, output) in [
        ("a.ll", "a.s"),
        ("--via text -filetype=obj b.bc", "b.o"),
        ("-filetype obj a.mir", "a.o"),
        ("-start-before=greedy a.mir -o d.s", "d.s"),
        ("-start-after=finalize-isel early.mir", "early.s"),
        ("@flags", "c.s"),
    ] {
        sandbox.command(&format!("regatta llc --strict {arguments}")).assert().success().stderr("");
        assert_eq!(sandbox.link_and_run(output), "42\n", "{arguments}");
    }
}

#[test]
fn can_be_asked_for_no_output() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    assert_eq!(sandbox.succeed("regatta llc --strict -filetype=null a.ll"), "");
}

#[test]
fn works_in_a_pipe() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    let mut piped = sandbox.command("regatta llc --strict");
    let piped = piped.write_stdin(sandbox.read("a.ll")).assert().success();
    assert_eq!(stdout(&piped), sandbox.succeed("regatta llc --strict a.ll -o -"));
}

#[test]
fn answers_queries_as_llc_does() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.succeed("regatta llc --version"), sandbox.succeed("llc-19 --version"));
}

#[test]
fn stops_where_asked_after_allocation() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    let finished = sandbox.succeed("regatta llc --strict -stop-after=prologepilog a.ll -o -");
    assert!(finished.contains("frame-setup PUSH64r"));
}

#[test]
fn leaves_to_stock_llc_what_it_cannot_take_unless_strict() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    for (flag, reason) in [
        ("-O0", "at -O0"),
        ("-regalloc=basic", "one of LLVM's allocators"),
        ("-enable-ipra", "each callee finished"),
        ("-stop-after=finalize-isel", "do not allocate registers"),
        ("-mtriple=x86_64-apple-macosx", "cannot carry the target"),
    ] {
        let lenient =
            sandbox.command(&format!("regatta llc --via text {flag} a.ll -o -")).assert().success();
        assert_says(&lenient, &["warning: a.ll: left to stock llc", reason]);
        assert_eq!(stdout(&lenient), sandbox.succeed(&format!("llc-19 {flag} a.ll -o -")));
        sandbox.fail(
            &format!("regatta llc --via text --strict {flag} a.ll"),
            &["error: a.ll", reason],
        );
        assert!(!sandbox.path("a.s").exists());
    }
}

#[test]
fn a_loss_in_given_mir_is_an_error_even_if_not_strict() {
    let sandbox =
        Sandbox::with_mir("int f(void) { __asm__ goto(\"\" :::: a); return 0; a: return 1; }");
    for start in ["", " -start-after=machine-scheduler"] {
        sandbox.fail(&format!("regatta llc a.mir{start}"), &["a.mir", "`asm goto`"]);
    }
}

#[test]
fn a_flag_that_reserves_a_register_is_too_late_for_mir() {
    let sandbox = Sandbox::with_mir(PROGRAM);
    for flag in ["-frame-pointer=all", "-stackrealign"] {
        sandbox.fail(&format!("regatta llc {flag} a.mir"), &[flag, "too late for MIR"]);
        sandbox.succeed(&format!("regatta llc --strict -verify-machineinstrs {flag} a.ll"));
        assert_eq!(sandbox.link_and_run("a.s"), "42\n");
    }
}

#[test]
fn a_failure_leaves_the_output_alone() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    sandbox.write("bad.ll", "define oops");
    sandbox.write("out.s", "precious");
    sandbox.write("loop", "@loop");
    for (arguments, message) in [
        ("bad.ll", "bad.ll:1:8"),
        ("absent.ll", "cannot read absent.ll"),
        ("-no-such-flag a.ll", "-no-such-flag"),
        ("a.ll bad.ll", "one input file"),
        ("@loop", "includes itself"),
        ("--via plugin bad.ll", "bad.ll:1:8"),
        ("--llvm 3 a.ll", "cannot find `llc-3`"),
    ] {
        sandbox.fail(&format!("regatta llc {arguments} -o out.s"), &[message]);
        assert_eq!(sandbox.read("out.s"), "precious");
    }
}

#[test]
fn a_wrapper_named_llc_does_not_recurse() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    sandbox.install("llc-19", &format!("exec '{}' llc \"$@\"", env!("CARGO_BIN_EXE_regatta")));
    sandbox.fail("regatta llc a.ll", &["starts Regatta again"]);
}

#[test]
fn newer_mir_is_allocated_by_the_command_that_alloc_gives() {
    let sandbox = Sandbox::new();
    // Without the repairs it exits with 1.
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/mir-tests/aarch64_local_block.c");
    for (llvm, target) in
        iproduct!(releases().into_iter().skip(1), ["x86_64", "aarch64", "riscv64"])
    {
        let triple = format!("--target={target}-linux-gnu");
        sandbox
            .succeed(&format!("clang-{llvm} {triple} -O2 -fno-pic -S -emit-llvm {source} -o a.ll"));
        let for_riscv = if target == "riscv64" { ",1" } else { "" };
        sandbox.succeed(&format!("llc-{llvm} -stop-before=greedy{for_riscv} a.ll -o a.mir"));
        let refusal = sandbox.command("regatta alloc a.mir").assert().code(1);
        let refusal = String::from_utf8_lossy(&refusal.get_output().stderr);
        let arguments = refusal.split("`regatta llc ").nth(1).unwrap().split('`').next().unwrap();
        assert!(arguments.starts_with(&format!("--llvm {llvm} ")), "{refusal}");
        sandbox.succeed(&format!("regatta llc --strict --stats-file stats.json {arguments}"));
        assert!(functions_in(&sandbox, "stats.json").iter().all(|f| f["spills"].is_number()));

        let resume = format!("-start-after=virtregrewriter{for_riscv} -verify-machineinstrs");
        sandbox.succeed(&format!("llc-{llvm} {resume} -filetype=obj allocated.mir -o a.o"));
        sandbox.succeed(&format!("clang-{llvm} {triple} -static -fuse-ld=lld a.o -o a"));
        sandbox.succeed(&format!("qemu-{target} a"));
    }
}
