use super::*;

/// The assembly of one function, whose blocks all run once.
fn function(blocks: &[&str]) -> Function {
    let mut assembly = "\"a # @b\": # @\"a # @b\\0A\"\n".to_owned();
    for (number, block) in blocks.iter().enumerate() {
        let lines: String = block.split(';').map(|line| format!("\t{line}\n")).collect();
        assembly += &format!(".LBB0_{number}:\n{lines}.LBB_END0_{number}:\n");
    }
    assembly += ".Lfunc_end0:\n";
    assembly += &"\t.byte\t8 # basic block frequency\n".repeat(blocks.len());
    parse(&assembly, &X86).unwrap().remove(0)
}

fn roles(code: &str) -> Vec<Role> {
    function(&[code]).instructions().map(|instruction| instruction.role).collect()
}

#[test]
fn names_are_read_from_the_comment() {
    assert_eq!(function(&["retq"]).name, "a # @b\n");
}

#[test]
fn each_instruction_has_its_role() {
    for (text, role) in [
        ("movq\t%rax, 8(%rsp) # 8-byte Spill", Role::Spill),
        ("movq\t%rax, 8(%rsp)", Role::Work),
        ("movaps\t16(%rsp), %xmm0 # 16-byte Reload", Role::Reload),
        ("movzbl\t7(%rsp), %eax # 1-byte Folded Reload", Role::Reload),
        ("cmpl\t%eax, 8(%rsp) # 4-byte Folded Reload", Role::Folded),
        ("addl\t8(%rsp), %eax # 4-byte Folded Reload", Role::Folded),
        ("addl\t%eax, 8(%rsp) # 4-byte Folded Spill", Role::FoldedUpdate),
        ("movl\t$6, 8(%rsp) # 4-byte Folded Spill", Role::Folded),
        ("mulsd\t.LCPI0_0(%rip), %xmm0", Role::Folded),
        ("movl\t%eax, %ecx", Role::Move),
        ("vmovdqa\t%ymm0, %ymm1", Role::Move),
        ("movl\t%eax, %eax", Role::Work),
        ("movslq\t%eax, %rcx", Role::Work),
        ("movq\t%fs:40, %rcx", Role::Work),
        ("xchgq\t%rax, %rcx", Role::Swap),
        ("xorl\t%eax, %eax", Role::Constant),
        ("xorl\t%ecx, %eax", Role::Work),
        ("vpxor\t%xmm0, %xmm0, %xmm0", Role::Constant),
        ("movabsq\t$-1, %rax", Role::Constant),
        ("leaq\t\"a # b\"(%rip), %rax", Role::Constant),
        ("leaq\t8(%rax,%rcx), %rax", Role::Work),
        ("movsd\t.LCPI0_0(%rip), %xmm0 # xmm0 = [1.0E+0,0.0E+0]", Role::ConstantLoad),
        ("jmp\t.LBB0_0", Role::Jump),
        ("jmp\tputs@PLT # TAILCALL", Role::Work),
    ] {
        assert_eq!(roles(text), [role], "{text}");
    }
}

#[test]
fn inline_assembly_is_the_programs_own_work() {
    assert_eq!(roles("#APP;movl %eax, %ecx;#NO_APP;movl %eax, %ecx"), [Role::Work, Role::Move]);
}

#[test]
fn a_pushed_argument_is_not_a_save() {
    let code = "pushq %rbx;pushq %rax;pushq %rbx;callq f;popq %rcx;popq %rbx";
    let expected = [Role::Save, Role::Work, Role::Work, Role::Work, Role::Work, Role::Restore];
    assert_eq!(roles(code), expected);
}

#[test]
fn the_frame_includes_the_red_zone() {
    for (code, bytes) in [
        ("retq", 0),
        ("pushq %rax;callq f", 8),
        ("pushq %rbx;callq f;subq $8, %rsp", 8),
        ("pushq %rbx;pushq %r14;subq $24, %rsp", 40),
        ("pushq %rbx;movq %rax, -16(%rsp);movq %rax, -40(%rbp)", 24),
        ("pushq %rbp;movq %rsp, %rbp;movq %rax, -40(%rbp)", 48),
    ] {
        assert_eq!(function(&[code]).frame_bytes, bytes, "{code}");
    }
}

#[test]
fn shapes_ignore_registers_and_slots_but_not_constants() {
    assert_eq!(X86.shape("addl 4(%rax,%rcx), %edx"), X86.shape("addl 4(%r8,%r9), %esi"));
    assert_eq!(X86.shape("movl 4(%rsp), %edx"), X86.shape("movl 12(%rsp), %edx"));
    assert_ne!(X86.shape("addl $1, %edx"), X86.shape("addl $2, %edx"));
}

#[test]
fn frequencies_are_uleb128_in_a_string() {
    let read = |data: &str| frequencies::read(&format!("\t{data} # basic block frequency"));
    assert_eq!(read(".byte\t8"), Some(8));
    assert_eq!(read(r#".ascii "\201\"""#), Some(1 + (34 << 7)));
    assert_eq!(read(r#".ascii "\200\377\t""#), Some((127 << 7) + (9 << 14)));
    assert_eq!(read(r##".ascii "\200#""##), Some(35 << 7));
}
