use std::fs;
use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::sandbox::{PROGRAM, Sandbox, assert_covers, assert_says, stdout};

const RESUME: &str =
    "llc-19 -start-after=virtregrewriter -disable-postra-machine-licm -verify-machineinstrs";

/// `regatta alloc` must name the line that holds `culprit`, and leave the output as it was.
#[track_caller]
fn assert_rejected(sandbox: &Sandbox, text: &str, culprit: &str, cause: &str) {
    let line = 1 + text[..text.rfind(culprit).unwrap()].matches('\n').count();
    sandbox.write("bad.mir", text);
    sandbox.write("out.mir", "precious");
    sandbox.fail("regatta alloc bad.mir -o out.mir", &[&format!("bad.mir:{line}: "), cause]);
    assert_eq!(sandbox.read("out.mir"), "precious");
}

#[test]
fn full_simplified_and_windows_text_all_run() {
    let sandbox = Sandbox::with_mir(PROGRAM);
    sandbox.succeed("llc-19 -stop-before=greedy -simplify-mir a.ll -o simple.mir");
    sandbox.write("crlf.mir", format!("\u{feff}{}", sandbox.read("a.mir").replace('\n', "\r\n")));
    for input in ["a.mir", "simple.mir", "crlf.mir"] {
        sandbox.succeed(&format!("regatta alloc {input} -o out.mir"));
        sandbox.succeed(&format!("{RESUME} out.mir"));
        assert_eq!(sandbox.link_and_run("out.s"), "42\n", "{input}");
    }
}

#[test]
fn the_ir_and_the_frame_come_out_unchanged_but_for_the_ident() {
    let sandbox = Sandbox::with_mir(PROGRAM);
    let (input, output) = (sandbox.read("a.mir"), sandbox.succeed("regatta alloc a.mir"));
    let between = |from, to| &input[input.find(from).unwrap()..input.find(to).unwrap()];
    let (before, ident) = output.split_at(output.rfind("  !llvm.ident").unwrap());
    let [_, node, after] = Vec::from_iter(ident.splitn(3, '\n'))[..] else { panic!("{ident}") };
    assert!(node.contains("!\"regatta "), "{node}");
    assert!([before, after].concat().starts_with(between("--- |", "\nregisters:")));
    assert!(output.contains(between("\nframeInfo:", "\nstack:")));
}

#[test]
fn streams_and_threads_change_nothing_and_no_tool_is_needed() {
    let sandbox = Sandbox::with_mir(PROGRAM);
    let mut piped = sandbox.command("regatta alloc --threads 7 - -o -");
    let piped = piped.env("PATH", "").write_stdin(sandbox.read("a.mir")).assert().success();
    assert_eq!(stdout(&piped), sandbox.succeed("regatta alloc --threads 1 a.mir"));
}

#[test]
fn an_output_is_written_through_a_link_or_to_a_device() {
    let sandbox = Sandbox::with_mir(PROGRAM);
    sandbox.write("real.mir", "old");
    symlink("real.mir", sandbox.path("link.mir")).unwrap();
    sandbox.succeed("regatta alloc a.mir -o link.mir");
    assert!(fs::read_link(sandbox.path("link.mir")).is_ok());
    assert_eq!(sandbox.read("real.mir"), sandbox.succeed("regatta alloc a.mir -o /dev/stdout"));
}

#[test]
fn edited_mir_is_rejected() {
    let sandbox = Sandbox::with_mir(PROGRAM);
    let good = sandbox.read("a.mir");
    for (old, new, cause) in [
        ("IMUL32rm", "IMUL33rm", "IMUL33rm"),
        ("COPY $edi", "COPY $edj", "edj"),
        ("csr_64", "csr_65", "csr_65"),
        ("COPY $edi", "COPY $edi ??", "is not an operand"),
        ("COPY $edi", "COPY %stack.9", "`%stack.9` does not exist"),
        ("RET 0", "JMP_1 %bb.77\n    RET 0", "`%bb.77` does not exist"),
    ] {
        assert_rejected(&sandbox, &good.replacen(old, new, 1), new, cause);
    }
    let unknown_class = "name: f\nbody: |\n  bb.0:\n    %0:gr33 = MOV32ri 1\n    RET 0\n";
    assert_rejected(&sandbox, unknown_class, "gr33", "gr33");
}

#[test]
fn truncated_mir_is_rejected() {
    let sandbox = Sandbox::with_mir(PROGRAM);
    let good = sandbox.read("a.mir");
    assert_rejected(&sandbox, &good[..good.rfind("RET").unwrap() + 2], "RE", "truncated");
    let without_main = &good[..good.rfind("---\n").unwrap()];
    assert_rejected(&sandbox, without_main, "@main()", "`main` has no machine code");
}

#[test]
fn inline_asm_that_needs_too_many_registers_is_rejected() {
    let inputs: Vec<_> = (0..16).map(|index| format!("\"r\"(p[{index}])")).collect();
    let source = format!("void f(long *p) {{ __asm__ volatile(\"\" :: {}); }}", inputs.join(","));
    let sandbox = Sandbox::with_mir(&source);
    assert_rejected(&sandbox, &sandbox.read("a.mir"), "INLINEASM", "registers");
}

#[test]
fn mir_from_the_wrong_stage_or_target_is_rejected() {
    let sandbox = Sandbox::with_ir(
        "int g(int, int, int, int, int, int, int, int);
         int f(int n) { while (n < 9) n = g(n, n, n, n, n, n, n, n); return n; }",
    );
    for (flags, cause) in [
        ("-stop-before=greedy", "give llc -no-x86-call-frame-opt"),
        ("-stop-after=finalize-isel", "still in SSA form"),
        ("-global-isel -stop-after=irtranslator", "not selected yet"),
        ("-no-x86-call-frame-opt -stop-after=virtregrewriter", "already allocated"),
        ("-O0 -stop-before=greedy", "at -O0"),
        ("-mtriple=x86_64-windows-msvc -stop-before=greedy", "cannot carry the target"),
        ("-march=x86 -stop-before=greedy", "is not supported"),
    ] {
        sandbox.succeed(&format!("llc-19 {flags} a.ll -o a.mir"));
        sandbox.fail("regatta alloc a.mir -o out.mir", &["a.mir:", cause]);
        assert!(!sandbox.path("out.mir").exists());
    }
}

#[test]
fn what_is_not_mir_is_rejected() {
    let sandbox = Sandbox::with_ir(PROGRAM);
    sandbox.write("empty.mir", "");
    sandbox.write("cr.mir", "---\rname: f\r");
    sandbox.write("binary.mir", b"\n\xc0\xde");
    sandbox.fail("regatta alloc a.ll", &["a.ll:1: expected a MIR function"]);
    sandbox.fail("regatta alloc empty.mir", &["empty.mir:1: the file holds no MIR"]);
    sandbox.fail("regatta alloc cr.mir", &["cr.mir:1: ", "not CR"]);
    sandbox.fail("regatta alloc binary.mir", &["binary.mir:2: this is not UTF-8 text"]);
    sandbox.fail("regatta alloc absent.mir", &["cannot read absent.mir"]);
    sandbox.fail("regatta alloc --llvm 22 empty.mir", &["only the MIR of LLVM 19"]);
}

#[test]
fn statistics_keep_the_shape_of_the_frozen_sample() {
    let sandbox = Sandbox::with_mir(PROGRAM);
    sandbox.succeed("regatta alloc --allocator irc --stats-file stats.json a.mir -o out.mir");
    let actual: Value = serde_json::from_str(&sandbox.read("stats.json")).unwrap();
    assert_eq!(actual["version"], 1);
    assert_covers(&actual, &serde_json::from_str(include_str!("samples/stats-1.json")).unwrap());
}

#[test]
fn the_last_line_need_not_be_ended() {
    let sandbox = Sandbox::with_mir(PROGRAM);
    let expected = sandbox.succeed("regatta alloc a.mir");
    for line_end in ["\n", "\r\n"] {
        sandbox.write("b.mir", sandbox.read("a.mir").trim_end().replace('\n', line_end));
        assert_eq!(sandbox.succeed("regatta alloc b.mir"), expected.replace('\n', line_end));
        sandbox.succeed("regatta llc --strict b.mir");
        assert_eq!(sandbox.link_and_run("b.s"), "42\n");
    }
}

#[test]
fn an_absurd_number_of_threads_is_refused() {
    let outcome = Sandbox::new().command("regatta alloc --threads 100000 a.mir").assert().code(2);
    assert_says(&outcome, &["--threads", "1..=1024"]);
}
