//! What llc cannot readily be made to print. `mir-tests/` has a real program for each loss.

use super::*;
use crate::frontend::text::ErrorKind;

fn check(ir: &str, header: &str, instruction: &str) -> Result<()> {
    let text = format!(
        "--- |\n  ; ModuleID = 'm'\n  {ir}\n  define void @f() {{ ret void }}\n...\n\
         ---\nname: f\n{header}\nbody: |\n  bb.0:\n    {instruction}\n...\n"
    );
    let module = Module::split(&text)?;
    let function = module.parse(module.documents[0])?;
    check_round_trip(&module, check_module(&module)?, &function, LLVM_MAJOR)?;
    check_unallocated(&function)
}

#[test]
fn only_elf_with_the_usual_abi_is_accepted() {
    let triple = |name| check(&format!("target triple = \"{name}\""), "", "RET 0");
    for name in [
        "x86_64-pc-linux-gnu",
        "x86_64-linux-musl",
        "x86_64--",
        "x86_64-unknown-none",
        "i686-linux-gnu",
        "aarch64-unknown-linux-gnu",
        "riscv64-unknown-elf",
    ] {
        assert_eq!(triple(name), Ok(()));
    }
    for name in [
        "x86_64-linux-gnux32",
        "x86_64-pc-windows-msvc",
        "x86_64-apple-macosx14",
        "aarch64-linux-android",
        "riscv32-linux-gnu",
    ] {
        let message = triple(name).unwrap_err().to_string();
        assert!(message.contains(&format!("cannot carry the target `{name}`")), "{message}");
    }
    let message = triple("aarch64_be-linux-gnu").unwrap_err().to_string();
    assert!(message.starts_with("line 3: the target `aarch64_be-linux-gnu`"), "{message}");
    assert!(check("target datalayout = \"e-m:e-p:32:32-n8:16:32:64-S128\"", "", "RET 0").is_err());
}

#[test]
fn other_versions_are_told_by_their_fields() {
    let cause = |header| check("", header, "RET 0").unwrap_err().cause().to_owned();
    assert!(cause("noPhis: true").contains("newer than 19"));
    assert!(cause("frameInfo: { savePoint: '' }").contains("older than 19"));
    assert!(cause("stak: []").contains("no field `stak`"));
}

#[test]
fn a_function_without_virtual_registers_is_not_thereby_allocated() {
    assert_eq!(check("", "", "$eax = MOV32ri 1"), Ok(()));
    let error = check("", "", "renamable $eax = MOV32ri 1").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}
