//! `regatta check` and `regatta cc --check-only`.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::sandbox::{PROGRAM, Sandbox, assert_covers, assert_says, stdout};
use crate::systems::crowded;

/// `%0` lives across a call in a slot. Its low half is read, and it is added to a constant.
const BEFORE: &str = "---
name: f
tracksRegLiveness: true
frameInfo: { hasCalls: true, adjustsStack: true }
body: |
  bb.0:
    liveins: $rdi, $rsi
    %0:gr64 = COPY $rdi
    %1:gr64 = COPY $rsi
    %2:gr64 = MOV64ri32 7
    TEST64rr %1, %1, implicit-def $eflags
    JCC_1 %bb.2, 4, implicit $eflags
  bb.1:
    CALL64r %1, csr_64, implicit $rsp, implicit $ssp
  bb.2:
    %2:gr64 = ADD64rr %2, %0, implicit-def dead $eflags
    %3:gr32 = COPY %0.sub_32bit
    $rax = COPY %2
    $edx = COPY %3
    RET 0, $rax, $edx
...
";

const AFTER: &str = "---
name: f
tracksRegLiveness: true
frameInfo: { hasCalls: true, adjustsStack: true }
stack:
  - { id: 0, type: spill-slot, size: 8, alignment: 8 }
  - { id: 1, type: spill-slot, size: 8, alignment: 8 }
body: |
  bb.0:
    liveins: $rdi, $rsi
    MOV64mr %stack.0, 1, $noreg, 0, $noreg, $rdi
    TEST64rr $rsi, $rsi, implicit-def $eflags
    JCC_1 %bb.2, 4, implicit $eflags
  bb.1:
    liveins: $rsi
    CALL64r $rsi, csr_64, implicit $rsp, implicit $ssp
  bb.2:
    $eax = MOV32ri 7, implicit-def $rax
    $rax = ADD64rm $rax, %stack.0, 1, $noreg, 0, $noreg, implicit-def dead $eflags
    $edx = MOV32rm %stack.0, 1, $noreg, 0, $noreg
    RET 0, $rax, $edx
...
";

const FILES: &str = "regatta check --save-cases cases --before before.mir --after after.mir";

/// With each pair of `edits` made in `AFTER`.
fn with_files(edits: &[(&str, &str)]) -> Sandbox {
    let (sandbox, mut after) = (Sandbox::new(), AFTER.to_owned());
    for (old, new) in edits {
        assert!(after.contains(old), "{old}");
        after = after.replacen(old, new, 1);
    }
    sandbox.write("before.mir", BEFORE);
    sandbox.write("after.mir", after);
    sandbox
}

#[track_caller]
fn assert_prints(sandbox: &Sandbox, line: &str, code: i32, messages: &[&str]) -> String {
    let printed = stdout(&sandbox.command(line).assert().code(code));
    for message in messages {
        assert!(printed.contains(message), "expected `{message}` in:\n{printed}");
    }
    printed
}

fn with_miscompile() -> Sandbox {
    let (sandbox, tests) =
        (Sandbox::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("mir-tests"));
    fs::copy(tests.join("support.h"), sandbox.path("support.h")).unwrap();
    fs::copy(tests.join("asm_goto_spilled_output.c"), sandbox.path("a.c")).unwrap();
    sandbox
}

#[test]
fn each_of_llvms_allocators_is_proved_on_each_kind_of_input() {
    let sandbox = Sandbox::with_mir(&crowded());
    for options in [
        "a.c",
        "a.ll --allocator basic",
        "a.mir",
        "a.mir --allocator pbqp",
        "a.c -O0",
        "a.c -g --target i686",
        "a.c --target aarch64",
        "a.c --target riscv64",
        "a.c --target arm",
    ] {
        let printed = sandbox.succeed(&format!("regatta check --strict {options}"));
        assert_eq!(printed, "1 proved, 0 rejected, 0 undecided\n", "{options}");
    }
}

#[test]
fn regattas_own_allocators_are_proved_from_their_text() {
    let sandbox = Sandbox::with_mir(&crowded());
    for allocator in ["best", "puzzle", "local"] {
        sandbox.succeed(&format!("regatta alloc --allocator {allocator} a.mir -o b.mir"));
        let printed = sandbox.succeed("regatta check --before a.mir --after b.mir");
        assert_eq!(printed, "1 proved, 0 rejected, 0 undecided\n", "{allocator}");
    }
}

#[test]
fn the_miscompile_of_asm_goto_is_rejected_and_replays() {
    let sandbox = with_miscompile();
    for level in ["-O2", "-O0"] {
        sandbox.succeed(&format!("clang-19 {level} a.c -o program"));
        sandbox.command("program").assert().failure();
        let line = format!("regatta check --save-cases cases -g {level} a.c");
        let messages = [
            "`output_at_label` is rejected",
            "INLINEASM_BR",
            "(a.c:9)",
            "path: bb.0 -> ",
            "1 proved, 1 rejected",
        ];
        let printed = assert_prints(&sandbox, &line, 1, &messages);
        let replay = printed.lines().find_map(|line| line.strip_prefix("  to replay: ")).unwrap();
        let explanation =
            Vec::from_iter(printed.lines().take_while(|line| !line.contains("to replay")));
        assert_prints(&sandbox, replay, 1, &explanation);
    }
}

#[test]
fn a_rejection_names_the_read_the_value_the_culprit_and_the_path() {
    assert_prints(&with_files(&[]), FILES, 0, &["1 proved, 0 rejected, 0 undecided"]);
    let reads_register = ("$edx = MOV32rm %stack.0, 1, $noreg, 0, $noreg", "$edx = COPY $edi");
    let messages = [
        "`RET 0, $rax, $edx` in bb.2 expects %3 in $edx",
        "the value comes from `%0 = COPY $rdi` in bb.0",
        "$edx is last written by `$edx = COPY $edi` in bb.2",
        "$edi is overwritten by `CALL64r $rsi` in bb.1",
        "path: bb.0 -> bb.1 -> bb.2",
    ];
    assert_prints(&with_files(&[reads_register]), FILES, 1, &messages);
}

#[test]
fn each_kind_of_wrong_value_is_rejected() {
    for edit in [
        // The wrong slot, too narrow a spill, none at all, and the wrong register.
        ("ADD64rm $rax, %stack.0", "ADD64rm $rax, %stack.1"),
        (
            "MOV64mr %stack.0, 1, $noreg, 0, $noreg, $rdi",
            "MOV32mr %stack.0, 1, $noreg, 0, $noreg, $edi",
        ),
        ("    MOV64mr %stack.0, 1, $noreg, 0, $noreg, $rdi\n", ""),
        ("TEST64rr $rsi, $rsi", "TEST64rr $rsi, $rdi"),
        // The wrong constant, one that leaves the upper bytes alone, and one that destroys the flags.
        ("MOV32ri 7", "MOV32ri 8"),
        ("$eax = MOV32ri 7", "$ax = MOV16ri 7"),
        ("    JCC_1", "    $ecx = MOV32r0 implicit-def $eflags\n    JCC_1"),
        // A slot that is overwritten on one path.
        ("    CALL64r", "    MOV32mi %stack.0, 1, $noreg, 0, $noreg, 0\n    CALL64r"),
    ] {
        assert_prints(&with_files(&[edit]), FILES, 1, &["0 proved, 1 rejected, 0 undecided"]);
    }
}

#[test]
fn what_cannot_be_followed_is_undecided_and_fails_only_under_strict() {
    for (edit, reason) in [
        (("    RET", "    $rcx = NOT64r undef $rcx\n    RET"), "answers to no instruction"),
        (("    CALL64r $rsi, csr_64, implicit $rsp, implicit $ssp\n", ""), "is missing"),
        (("JCC_1 %bb.2, 4", "JCC_1 %bb.2, 5"), "answers to no instruction"),
        (("    RET", "    $rsp = COPY $rax\n    RET"), "writes a reserved register"),
        (("    liveins: $rsi\n", ""), "verifier rejects its live-in lists"),
    ] {
        let sandbox = with_files(&[edit]);
        assert_prints(&sandbox, FILES, 0, &[reason, "0 proved, 0 rejected, 1 undecided"]);
        sandbox.command(&format!("{FILES} --strict")).assert().code(1);
    }
    let line = "regatta check --before before.mir --after before.mir";
    assert_prints(&with_files(&[]), line, 0, &["still has virtual registers"]);
}

#[test]
fn a_spill_at_an_offset_is_not_taken_for_one_at_the_start() {
    let function = |stack: &str, body: &str| {
        format!(
            "---\nname: f\ntracksRegLiveness: true\n{stack}body: |\n  bb.0:\n    \
             liveins: $x0_x1\n{body}    RET_ReallyLR implicit $x2_x3\n...\n"
        )
    };
    let sandbox = Sandbox::new();
    let copies = "    %0:xseqpairsclass = COPY $x0_x1\n    $x2_x3 = COPY %0\n";
    sandbox.write("before.mir", function("", copies));
    for (offset, verdict) in [(0, "1 proved"), (14, "1 undecided")] {
        let slot = "stack: [{ id: 0, type: spill-slot, size: 16, alignment: 8 }]\n";
        let body =
            format!("    STPXi $x0, $x1, %stack.0, {offset}\n    $x2, $x3 = LDPXi %stack.0, 0\n");
        sandbox.write("after.mir", function(slot, &body));
        assert_prints(&sandbox, &format!("{FILES} --target aarch64"), 0, &[verdict]);
    }
}

/// On the first path `%1` equals `%0`, so the first addition seems to be the input's first.
#[test]
fn values_that_are_equal_on_one_path_do_not_mislead() {
    let function = |body: &str| {
        format!(
            "---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: $rdi\n{body}...\n"
        )
    };
    let sandbox = Sandbox::new();
    let before = "    %0:gr64 = COPY $rdi
    %1:gr64 = COPY %0
  bb.1:
    %2:gr64 = LEA64r %0, 1, $noreg, 8, $noreg
    %3:gr64 = LEA64r %1, 1, $noreg, 8, $noreg
    TEST64rr %2, %3, implicit-def $eflags
    %1:gr64 = MOV64rm %1, 1, $noreg, 0, $noreg
    JCC_1 %bb.1, 5, implicit $eflags
  bb.2:
    RET 0\n";
    let after = "    $rsi = COPY $rdi
  bb.1:
    liveins: $rdi, $rsi
    $rcx = LEA64r $rsi, 1, $noreg, 8, $noreg
    $rax = LEA64r $rdi, 1, $noreg, 8, $noreg
    TEST64rr $rax, $rcx, implicit-def $eflags
    $rsi = MOV64rm $rsi, 1, $noreg, 0, $noreg
    JCC_1 %bb.1, 5, implicit $eflags
  bb.2:
    RET 0\n";
    sandbox.write("before.mir", function(before));
    sandbox.write("after.mir", function(after));
    assert_prints(&sandbox, FILES, 0, &["1 proved"]);
}

#[test]
fn an_edge_may_be_split_and_a_file_may_be_as_windows_saves_it() {
    let split = [
        ("JCC_1 %bb.2", "JCC_1 %bb.7"),
        ("$ssp\n  bb.2:", "$ssp\n    JMP_1 %bb.2\n  bb.7:\n    $ecx = MOV32ri 1\n  bb.2:"),
    ];
    let sandbox = with_files(&split);
    sandbox
        .write("after.mir", format!("\u{feff}{}", sandbox.read("after.mir").replace('\n', "\r\n")));
    assert_prints(&sandbox, FILES, 0, &["1 proved"]);
    let spoils = ("$ecx = MOV32ri 1", "MOV64mi32 %stack.0, 1, $noreg, 0, $noreg, 1");
    assert_prints(&with_files(&[split[0], split[1], spoils]), FILES, 1, &["bb.0 -> bb.7 -> bb.2"]);
}

#[test]
fn a_slot_must_outlast_a_call_that_may_return_to_setjmp() {
    let sandbox = Sandbox::with_mir(
        r#"#include <setjmp.h>
        #define SPILL asm volatile("" ::: "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", \
                                   "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15")
        jmp_buf buffer; long next(long);
        long f(long kept) {
          SPILL;
          if (setjmp(buffer)) return kept;
          long later = next(0);
          SPILL;
          return next(later) + 1;
        }"#,
    );
    sandbox.succeed("llc-19 -start-before=greedy -stop-after=virtregrewriter a.mir -o b.mir");
    let line = "regatta check --before a.mir --after b.mir";
    assert_prints(&sandbox, line, 0, &["1 proved"]);
    assert!(sandbox.read("b.mir").contains("%stack.1"));
    sandbox.write("b.mir", sandbox.read("b.mir").replace("%stack.1", "%stack.0"));
    assert_prints(&sandbox, line, 0, &["by the second return from `setjmp`", "1 undecided"]);
}

#[test]
fn bad_files_are_named_with_their_lines() {
    with_files(&[("TEST64rr $rsi, $rsi", "TEST64rr $rsi, $esi")])
        .fail(FILES, &["after.mir:12", "verifier"]);
    with_files(&[("TEST64rr", "TASTE")]).fail(FILES, &["after.mir:12", "TASTE"]);
    with_files(&[("name: f", "name: g")])
        .fail(FILES, &["before.mir:", "after.mir has no function `f`"]);
    let sandbox = with_files(&[]);
    sandbox.fail("regatta check after.mir", &["after.mir:", "already allocated"]);
    sandbox.fail("regatta check", &["give either"]);
    sandbox.write("odd.mir", BEFORE.replace("TEST64rr", "TASTE"));
    sandbox.fail("regatta check odd.mir", &["odd.mir:11", "TASTE"]);
    sandbox.write("a.ll", "define void @f() { ret void }");
    let skipping = "regatta check --llc-flag=-start-after=virtregrewriter a.ll";
    sandbox.fail(skipping, &["cannot check a.ll"]);
    sandbox.fail("regatta check none.c", &["cannot read none.c"]);
}

#[test]
fn the_stored_formats_of_version_1_still_hold() {
    let (sandbox, case) = (Sandbox::new(), include_str!("samples/rejection-1.case"));
    sandbox.write("a.case", case);
    let printed = assert_prints(&sandbox, "regatta check --json a.case", 1, &[]);
    let [actual, sample]: [Value; 2] = [&printed, include_str!("samples/verdicts-1.json")]
        .map(|text| serde_json::from_str(text).unwrap());
    assert_covers(&actual, &sample);
    assert_eq!(sandbox.read("a.case"), case);
    for (old, new, cause) in [
        ("\"version\": 1", "\"version\": 2", "version 2"),
        ("\"successors\": [1]", "\"successors\": [9]", "does not exist"),
        ("regatta-case", "other", "not a case"),
    ] {
        assert!(case.contains(old), "{old}");
        sandbox.write("b.case", case.replacen(old, new, 1));
        sandbox.fail("regatta check b.case", &["b.case:", cause]);
    }
}

#[test]
fn checking_a_build_leaves_its_code_as_clang_makes_it() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", format!("{PROGRAM}{}int next(int x) {{ return x; }}", crowded()));
    for flags in
        ["-O2 -g -c", "-O0 -c", "-O2 -mllvm -regalloc=basic -c", "-O2 -flto=thin -fuse-ld=lld-19"]
    {
        let line = format!(
            "regatta cc --check-only --llvm 19 --verdicts all.jsonl {flags} a.c -o checked"
        );
        assert_says(
            &sandbox.command(&line).assert().success(),
            &[" proved, 0 rejected, 0 undecided"],
        );
        sandbox.succeed(&format!("clang-19 {flags} a.c -o stock"));
        sandbox.succeed("cmp checked stock");
    }
    let verdicts = sandbox.read("all.jsonl");
    assert_eq!(verdicts.matches(r#""name":"main""#).count(), 4, "{verdicts}");
    sandbox.fail(
        "regatta cc --check-only --effort 3 -c a.c",
        &["`--effort=3` is for Regatta's allocators"],
    );
}

#[test]
fn a_rejection_fails_the_build_and_leaves_no_object() {
    let sandbox = with_miscompile();
    let mut compile = sandbox.command("regatta cc -O2 -c a.c");
    compile.env("REGATTA_OPTIONS", "--check-only --llvm 19 --save-cases cases");
    assert_says(&compile.assert().code(1), &["`output_at_label` is rejected"]);
    assert!(!sandbox.path("a.o").exists());
}
