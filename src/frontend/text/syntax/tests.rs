use super::operand::RegisterFlags;
use super::*;
use crate::frontend::text::{Error, Result};

const HAND_WRITTEN: &str = r#"# A comment before the first document.
--- |
  target triple = "x86_64-unknown-linux-gnu"
  define internal fastcc { i32, i32 } @"a\22b"(i32 %x) #0 personality ptr @naked {
    unreachable
  }
  attributes #0 = { optsize alignstack=32 "target-cpu"="x86-64" "no-value" }
  !llvm.module.flags = !{!0}
  !0 = !{i32 1, !"override-stack-alignment", i32 8}
...
---
name: 'a"b'
frameInfo: { hasCalls: true, maxAlignment: 16 }
registers:
  - id: 7     # block style
    class: gr64
  - { id: 8, class: gr8 }
stack:
  - { id: 2, size: 4,
      alignment: 4 }
body: |
  ; A comment in the body.
  bb.0.entry (align 16):
    successors: %bb.1(0x40000000), %bb.0
    liveins: $edi, $xmm0:0x0000000000000002

    %sum:gr32 = nsw COPY killed $edi ; why
    undef %7.sub_32bit = MOV32rm %stack.2.x, 1, _, @"a;b" + 4, $noreg :: (load (s32))
    INLINEASM &"a, b", 1 /* x, y */, def early-clobber %sum, %sum(tied-def 2), !5
  bb.1:
    BUNDLE implicit-def dead $eax {
      CALL64r %7, csr_64, CustomRegMask($rbx,$rbp), debug-location !9
    }
    RET 0
"#;

fn parse(text: &str) -> Result<Vec<Function<'_>>> {
    let module = Module::split(text)?;
    module.documents.iter().map(|&document| module.parse(document)).collect()
}

#[test]
fn reads_ir_facts() {
    let module = Module::split(HAND_WRITTEN).unwrap();
    assert_eq!(module.ir.triple, Some("x86_64-unknown-linux-gnu"));
    assert_eq!(module.ir.flag("override-stack-alignment"), Some("8"));
    let ir = module.parse(module.documents[0]).unwrap().ir;
    assert_eq!((ir.calling_convention(), ir.parameters), ("fastcc", "i32 %x"));
    assert_eq!(ir.attribute("target-cpu"), Some("x86-64"));
    assert_eq!(ir.attribute("alignstack"), Some("32"));
    assert!(ir.has("optsize") && ir.has("no-value") && ir.has("personality") && !ir.has("naked"));
}

#[test]
fn reads_hand_written_mir_with_any_line_ends() {
    let windows = format!("\u{feff}{}", HAND_WRITTEN.replace('\n', "\r\n"));
    for text in [HAND_WRITTEN, &windows] {
        let function = parse(text).unwrap().remove(0);
        assert_eq!(function.name, "a\"b");
        assert!(function.frame_flag("hasCalls"));
        assert_eq!(function.next_stack_id(), 3);
        let registers = function.registers.iter().map(|r| (r.name, r.class, r.is_used));
        assert!(registers.eq([("7", "gr64", true), ("8", "gr8", false), ("sum", "gr32", true)]));

        let [entry, exit] = &function.blocks[..] else { panic!("expected two blocks") };
        assert_eq!((entry.line, entry.attribute("align")), (23, Some("16")));
        assert_eq!(entry.live_ins, ["edi", "xmm0"]);
        let successors = entry.successors.iter().flatten().map(|s| (s.block, s.probability));
        assert!(successors.eq([(1, Some(1 << 30)), (0, None)]));
        assert_eq!(exit.successors, None);
        let bundling = exit.instructions.iter().map(|instruction| instruction.bundling);
        assert!(bundling.eq([Bundling::Head, Bundling::Inside, Bundling::Alone]));
    }
}

#[test]
fn tells_operands_apart() {
    let function = parse(HAND_WRITTEN).unwrap().remove(0);
    let [copy, load, asm, _, call, _] = function.instructions().collect::<Vec<_>>()[..] else {
        panic!("expected six instructions")
    };
    assert_eq!((copy.flags, copy.text), ("nsw", "%sum:gr32 = nsw COPY killed $edi"));
    assert_eq!(copy.operands[1].register().unwrap().register, Register::Physical("edi"));

    let def = load.operands[0].register().unwrap();
    assert_eq!((def.register, def.sub_register), (Register::Virtual(0), Some("sub_32bit")));
    assert_eq!(def.flags, RegisterFlags { def: true, undef: true, ..RegisterFlags::default() });
    assert_eq!(load.operands[1].kind, OperandKind::StackObject(2));
    assert_eq!(load.operands[3].register().unwrap().register, Register::None);
    assert_eq!((load.operands[4].kind, load.memory), (OperandKind::Other, "(load (s32))"));

    assert_eq!(asm.operands[1].immediate(), Some(1));
    assert_eq!(asm.operands[3].register().unwrap().tied_def, Some(2));

    assert_eq!(call.operands[1].kind, OperandKind::RegisterMask("csr_64"));
    assert_eq!(call.operands[2].kind, OperandKind::CustomRegisterMask("$rbx,$rbp"));
    assert_eq!(call.attribute("debug-location"), Some("!9"));
}

#[test]
fn edits_are_reported_with_line_and_cause() {
    for (old, new, line, cause) in [
        ("%stack.2.x", "%stack.3", 28, "`%stack.3` does not exist"),
        ("%bb.1(", "%bb.9(", 23, "`%bb.9` does not exist"),
        ("bb.1:", "bb.0:", 30, "`%bb.0` is defined twice"),
        ("killed $edi", "killed 5", 27, "`killed 5` is not an operand"),
        ("1, _,", "1 _,", 28, "`1 _` is not an operand"),
        ("RET 0", "RET 0,", 34, "an operand is missing"),
        ("(s32))", "(s32)", 28, "unclosed"),
        ("%sum:gr32", "%sum", 27, "`%sum` has no register class"),
        ("CALL64r %7", "CALL64r %7:gr8", 32, "`%7` has class `gr64`, not `gr8`"),
        ("    }\n", "", 31, "no closing `}`"),
        ("size: 4,", "size: four,", 19, "expected a number, found `four`"),
        ("alignment: 4 }", "alignment: 4", 21, "expected `,` or `}`"),
        ("name: 'a\"b'", "name: g", 12, "`g` is not defined in the IR module"),
        ("stack:", "registers:", 18, "`registers` is given twice"),
        ("  target", "  ; ModuleID = 'x'\n  target", 35, "the final `...` is missing"),
    ] {
        let message = parse(&HAND_WRITTEN.replacen(old, new, 1)).unwrap_err().to_string();
        assert!(message.starts_with(&format!("line {line}: ")), "{new}: {message}");
        assert!(message.contains(cause), "{new}: {message}");
    }
}

#[test]
fn the_text_at_fault_is_marked_or_else_its_line() {
    for (old, new, culprit) in [
        ("%stack.2.x", "%stack.3", "%stack.3"),
        ("killed $edi", "killed 5", "killed 5"),
        ("CALL64r %7", "CALL64r %7:gr8", "gr8"),
        ("$xmm0:0x0000000000000002", "xmm0", "xmm0"),
        ("size: 4,", "size: four,", "four"),
        ("stack:", "registers:", "registers"),
        ("bb.1:", "bb.0: ; again", "bb.0: ; again"),
    ] {
        let unix = HAND_WRITTEN.replacen(old, new, 1);
        for text in [format!("\u{feff}{}", unix.replace('\n', "\r\n")), unix] {
            let error = parse(&text).unwrap_err().with_remedy("mend it").with_source(&text);
            let message = error.to_string();
            let [_, "  help: mend it", _, line, marks] = Vec::from_iter(message.lines())[..] else {
                panic!("{message}")
            };
            assert_eq!(&line[marks.find('^').unwrap()..marks.len()], culprit, "{message}");
            assert!(!error.summary().contains('\n'));
        }
    }
}

#[test]
fn a_culprit_from_another_text_is_not_marked() {
    let error = |line| Error::malformed(line, "why").at("a").with_source("\n a b").to_string();
    assert_eq!(error(2), "line 2: why\n  |\n2 |  a b\n  |  ^^^");
    assert_eq!([error(0), error(3)], ["line 0: why", "line 3: why"]);
}

#[test]
fn every_truncation_of_llc_output_is_an_error() {
    let text = HAND_WRITTEN.replace("  target", "  ; ModuleID = 'x'\n  target") + "...";
    assert!(parse(&text).is_ok());
    for end in text.find("target").unwrap()..text.len() {
        assert!(parse(&text[..end]).is_err(), "accepted {end} bytes");
    }
}

#[test]
fn no_single_change_of_a_character_panics() {
    let mut rejected = 0;
    for at in 0..HAND_WRITTEN.len() {
        for new in ["", "é", "\n", "\"", "'", "(", ")", "{", "[", ":", "=", ",", "\\", "-", "%"] {
            let text = [&HAND_WRITTEN[..at], new, &HAND_WRITTEN[at + 1..]].concat();
            rejected +=
                usize::from(parse(&text).map_err(|error| error.with_source(&text)).is_err());
        }
    }
    assert!(rejected > HAND_WRITTEN.len());
}

#[test]
fn nesting_is_limited() {
    let error = parse(&format!("name: f\nstack: {}", "[".repeat(100_000))).unwrap_err();
    assert!(error.cause().contains("more than 32 deep"));
}
