//! What shows that Regatta made the code: the objects' `.comment`, and optimisation remarks.

use std::fs;

use regatta_bench::{newest_release, releases};
use regex::Regex;

use crate::installed;
use crate::sandbox::{Sandbox, assert_says};

/// The options in each of Regatta's lines in `object`, which must have clang's line too.
fn idents(sandbox: &Sandbox, object: &str) -> Vec<String> {
    sandbox.succeed(&format!("llvm-objcopy-19 --dump-section=.comment=comment {object} copy"));
    let (comment, start) =
        (sandbox.read("comment"), concat!("regatta ", env!("CARGO_PKG_VERSION")));
    assert!(comment.contains("clang version"), "{comment}");
    let options = comment.split('\0').filter_map(|line| line.strip_prefix(start));
    options.map(|options| options.trim().to_owned()).collect()
}

fn with_ir() -> Sandbox {
    let sandbox = installed();
    sandbox.succeed("clang-19 -O2 -g -S -emit-llvm a.c");
    sandbox
}

#[test]
fn every_route_signs_the_object_once() {
    let sandbox = with_ir();
    for (command, rest) in [
        ("cc", "-O2 -c a.c"),
        ("cc", "-O0 -c a.c"),
        ("cc", "-O2 -fno-integrated-as -c a.c"),
        ("cc", "-O2 -flto -fuse-ld=lld a.c"),
        (&format!("cc --llvm {}", newest_release()), "-O2 -flto=thin -fuse-ld=lld a.c"),
        ("llc --via text", "-filetype=obj a.ll"),
        ("llc --via plugin", "-filetype=obj a.ll"),
    ] {
        sandbox.succeed(&format!("regatta {command} --strict --effort 1 {rest} -o out"));
        let allocator = if rest.starts_with("-O0") { "local" } else { "best" };
        let expected = format!("(--allocator={allocator} --effort=1)");
        assert_eq!(idents(&sandbox, "out"), [expected], "{command} {rest}");
    }
}

#[test]
fn an_object_names_the_allocators_that_it_has_code_from() {
    let sandbox = with_ir();
    for command in ["cc --only none -O2 -c a.c", "llc --round-trip -filetype=obj a.ll"] {
        sandbox.succeed(&format!("regatta {command}"));
        assert_eq!(idents(&sandbox, "a.o"), [""; 0], "{command}");
    }
    sandbox.write("data.c", "int data = 1;");
    sandbox.succeed("clang-19 -S -emit-llvm data.c");
    for command in ["cc -c data.c", "llc -filetype=obj data.ll"] {
        sandbox.succeed(&format!("regatta {command}"));
        assert_eq!(idents(&sandbox, "data.o"), [""; 0], "{command}");
    }
    sandbox.write("b.c", r#"__attribute__((annotate("regatta=irc"))) void f() {} void g() {}"#);
    sandbox.succeed("regatta cc --only= -O2 -c b.c");
    assert_eq!(idents(&sandbox, "b.o"), ["(--allocator=irc --only='')"]);
}

#[test]
fn options_that_only_watch_leave_the_bytes_alone() {
    let sandbox = with_ir();
    for (command, rest) in [("cc", "-O2 -c a.c"), ("llc", "-filetype=obj a.ll")] {
        let object = |options: &str| {
            sandbox.succeed(&format!("regatta {command} {options} {rest}"));
            fs::read(sandbox.path("a.o")).unwrap()
        };
        let watched = object("--strict --stats-file s --dump d --function main --cache c");
        assert!(watched == object("--allocator best"), "{command}");
    }
}

#[test]
fn a_pattern_stays_text_whoever_assembles_it() {
    let sandbox = installed();
    for (flags, assemble) in [("-c", None), ("-S", Some("clang-19 -c a.s"))] {
        let mut cc = sandbox.command("regatta cc --only main --only");
        cc.arg("\"\n.error é\\'%").args(["-O2", flags, "a.c"]).assert().success();
        assemble.into_iter().for_each(|line| drop(sandbox.succeed(line)));
        let expected = "(--allocator=best --only=main --only='%22%0A.error %C3%A9%5C%27%25')";
        assert_eq!(idents(&sandbox, "a.o"), [expected], "{flags}");
    }
}

#[test]
fn handwritten_mir_is_signed_if_it_has_ir() {
    let sandbox = installed();
    let function = "---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    \
                    %0:gr32 = MOV32ri 1\n    %0:gr32 = MOV32ri 2\n    $eax = COPY %0\n    RET 0, $eax\n";
    let ir = "--- |\n    define i32 @f() { ret i32 2 }\n    !0=!{}\n\n# A comment.\n...\n";
    for (ir, is_signed) in [(ir, true), ("", false)] {
        sandbox.write("a.mir", [ir, function].concat());
        sandbox.succeed("regatta alloc a.mir -o b.mir");
        let assembly = sandbox.succeed("llc-19 -start-after=virtregrewriter b.mir -o -");
        assert_eq!(assembly.contains(".ident\t\"regatta "), is_signed, "{assembly}");
        sandbox.succeed("regatta alloc --incumbent b.mir a.mir");
    }
}

#[test]
fn mir_that_the_plugin_stops_at_keeps_its_metadata_numbers() {
    let sandbox = with_ir();
    sandbox.succeed("regatta llc --only third -stop-after=virtregrewriter a.ll -o a.mir");
    sandbox.succeed("llc-19 -start-after=virtregrewriter -disable-postra-machine-licm a.mir");
    assert_eq!(sandbox.link_and_run("a.s"), "42\n");
}

/// More values live across the calls than registers can hold.
const NEST: &str = "long next(long);
long nest(long *p, long n) {
  long a = p[0], b = p[1], c = p[2], d = p[3], e = p[4], f = p[5], g = p[6], h = p[7];
  do {
    long m = next(n);
    do { a += next(b); b ^= c * a; c += d; d -= e * c; e ^= f; f += g * e; } while (--m);
    g += h * f; h ^= next(a);
  } while (--n);
  return a + b + c + d + e + f + g + h;
}";

/// Compiles [`NEST`], and returns the remarks that are printed, those saved, and the assembly.
fn remarks(sandbox: &Sandbox, compiler: &str) -> [String; 3] {
    sandbox.write("nest.c", NEST);
    let flags = "-O2 -fno-unroll-loops -Rpass-missed=regalloc -fno-caret-diagnostics \
                 -fsave-optimization-record -foptimization-record-passes=regalloc -S nest.c";
    let outcome = sandbox.command(&format!("{compiler} {flags}")).assert().success();
    let printed = String::from_utf8_lossy(&outcome.get_output().stderr).into_owned();
    [printed, sandbox.read("nest.opt.yaml"), sandbox.read("nest.s")]
}

#[test]
fn remarks_count_the_spills_and_reloads_of_the_assembly() {
    let sandbox = installed();
    let kinds = [
        ("spills", "byte Spill"),
        ("folded spills", "Folded Spill"),
        ("reloads", "byte Reload"),
        ("folded reloads", "Folded Reload"),
    ];
    let by_release = releases().into_iter().map(|llvm| format!("--llvm {llvm}"));
    for options in by_release.chain(["--allocator ssa --max-registers 5".to_owned()]) {
        let [printed, saved, assembly] = remarks(&sandbox, &format!("regatta cc {options}"));
        let [inner, outer, whole] = Vec::from_iter(printed.lines())[..] else {
            panic!("{printed}")
        };
        assert!(inner.contains("in loop") && outer.contains("in loop"), "{printed}");
        assert!(whole.contains("in function") && whole.contains(" spills "), "{printed}");
        assert_eq!(saved.matches("--- !Missed").count(), 3, "{saved}");
        let blocks = assembly.split("\n.LBB").flat_map(|blocks| blocks.split("\n# %bb."));
        let is_innermost = |block: &&str| block.contains("Depth=2");
        let innermost = String::from_iter(blocks.filter(is_innermost));
        assert!(innermost.contains("call"), "{assembly}");
        for (remark, code) in [(whole, &*assembly), (inner, &innermost)] {
            for (words, comment) in kinds {
                let count = Regex::new(&format!(r" (\d+) {words} ")).unwrap().captures(remark);
                let count = count.map_or(0, |found| found[1].parse().unwrap());
                assert_eq!(count, code.matches(comment).count(), "{options}: {words}: {remark}");
            }
        }
    }
}

#[test]
fn remarks_have_greedys_form_and_what_is_left_to_greedy_has_its_own() {
    let sandbox = installed();
    for llvm in releases() {
        let stock = remarks(&sandbox, &format!("clang-{llvm}"));
        assert_eq!(remarks(&sandbox, &format!("regatta cc --llvm {llvm} --only none")), stock);
        let [_, ours, _] = remarks(&sandbox, &format!("regatta cc --llvm {llvm}"));
        let headers = |saved: &str| {
            let lines = saved.lines().filter(|line| !line.starts_with(' '));
            Vec::from_iter(lines.map(str::to_owned))
        };
        assert_eq!(headers(&ours), headers(&stock[1]));
        for key in ["NumSpills:", "TotalSpillsCost:", "NumReloads:", "NumVRCopies:"] {
            assert!(ours.contains(key) && stock[1].contains(key), "{key}");
        }
    }
}

/// Regatta wants a register for each value of a stack map, and finds that out only by allocating.
#[test]
fn a_function_that_is_refused_after_greedys_trial_has_its_remarks_once() {
    let sandbox = installed();
    let loads =
        String::from_iter((0..20).map(|at| format!("%v{at} = load volatile i64, ptr %p\n")));
    let values = String::from_iter((0..20).map(|at| format!(", i64 %v{at}")));
    let callee = "@llvm.experimental.stackmap";
    let body = format!("{loads}call void (i64, i32, ...) {callee}(i64 1, i32 0{values})\nret void");
    sandbox.write("a.ll", format!("define void @f(ptr %p) {{\n{body}\n}}"));
    let flags = "-pass-remarks-filter=regalloc -pass-remarks-output=r.yaml a.ll";
    sandbox.succeed(&format!("llc-19 {flags}"));
    let stock = sandbox.read("r.yaml");
    let outcome = sandbox.command(&format!("regatta llc --via plugin {flags}")).assert().success();
    assert_says(&outcome, &["left to greedy"]);
    assert!(stock.contains("NumSpills"));
    assert_eq!(sandbox.read("r.yaml"), stock);
}

#[test]
fn remarks_change_no_code_and_later_passes_keep_theirs() {
    let sandbox = installed();
    sandbox.write("nest.c", NEST);
    sandbox.succeed("clang-19 -O2 -S -emit-llvm nest.c");
    let asked = "-pass-remarks-missed=regalloc -pass-remarks-output=r.yaml nest.ll -o -";
    let quiet = sandbox.succeed("regatta llc --via plugin nest.ll -o -");
    let outcome = sandbox.command(&format!("regatta llc --via plugin {asked}")).assert();
    assert_says(&outcome.success().stdout(quiet), &["generated in function"]);
    let saved = sandbox.read("r.yaml");
    assert!(saved.matches(" SpillReloadCopies").count() == 1 && saved.contains("StackSize"));
    let outcome = sandbox.command(&format!("regatta llc {asked}")).assert().success();
    assert_says(&outcome, &["warning: nest.ll: text gives no remarks"]);
}
