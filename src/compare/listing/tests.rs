use super::*;

fn function(blocks: &[&str]) -> Function {
    function_in(&X86_64, blocks)
}

/// The assembly of one function, whose blocks all run once.
fn function_in(dialect: &dyn Dialect, blocks: &[&str]) -> Function {
    let &Syntax { comment, local_prefix: local, .. } = dialect.syntax();
    let mut assembly = format!("\"a # @b\": {comment} @\"a # @b\\0A\"\n");
    for (number, block) in blocks.iter().enumerate() {
        let lines: String = block.split(';').map(|line| format!("\t{line}\n")).collect();
        assembly += &format!("{local}BB0_{number}:\n{lines}{local}BB_END0_{number}:\n");
    }
    assembly += &format!("{local}func_end0:\n");
    assembly += &"\t.byte\t8 # basic block frequency\n".repeat(blocks.len());
    parse(&assembly, dialect).unwrap().remove(0)
}

fn roles(code: &str) -> Vec<Role> {
    function(&[code]).instructions().map(|instruction| instruction.role).collect()
}

/// Checks a function of one block. Each line has its role, and for how many registers.
#[track_caller]
fn assert_reads(dialect: &dyn Dialect, frame_bytes: u64, lines: &[(&str, Role, u64)]) {
    let code: Vec<&str> = lines.iter().map(|line| line.0).collect();
    let function = function_in(dialect, &[&code.join(";")]);
    let read = function.instructions().zip(code).map(|(i, text)| (text, i.role, i.registers));
    assert_eq!(read.collect::<Vec<_>>(), lines);
    assert_eq!(function.frame_bytes, frame_bytes);
}

#[test]
fn i686_finds_its_address_without_a_restore() {
    let lines = [
        ("pushl %ebx", Role::Save, 1),
        ("subl $24, %esp", Role::Work, 1),
        ("calll .L0$pb", Role::Work, 1),
        ("popl %ebx", Role::Work, 1),
        ("leal S@GOTOFF(%ebx), %edi", Role::Constant, 1),
        ("movl G@GOT(%ebx), %eax", Role::ConstantLoad, 1),
        ("addl %eax, 8(%esp) # 4-byte Folded Spill", Role::FoldedUpdate, 1),
        ("fstpt 12(%esp) # 10-byte Folded Spill", Role::Spill, 1),
        ("popl %ebx", Role::Restore, 1),
    ];
    assert_reads(&I686, 28, &lines);
}

#[test]
fn aarch64_saves_are_told_from_spills() {
    let lines = [
        ("stp x29, x30, [sp, #-32]! // 16-byte Folded Spill", Role::Save, 2),
        ("str x19, [sp, #16] // 8-byte Folded Spill", Role::Save, 1),
        ("sub sp, sp, #5, lsl #12", Role::Work, 1),
        ("stp x19, x8, [sp, #32] // 16-byte Folded Spill", Role::Spill, 2),
        ("mov w19, w0", Role::Move, 1),
        ("mov w0, w0", Role::Work, 1),
        ("mov v1.s[1], v0.s[0]", Role::Work, 1),
        ("mov v1.16b, v0.16b", Role::Move, 1),
        ("mov x0, xzr", Role::Constant, 1),
        ("ldr d10, [x9, :lo12:.LCPI0_0]", Role::ConstantLoad, 1),
        ("ld1 { v0.2d, v1.2d }, [x8] // 32-byte Folded Reload", Role::Reload, 2),
        ("ldr x19, [sp, #32] // 8-byte Folded Reload", Role::Reload, 1),
        ("ldr x19, [sp, #16] // 8-byte Folded Reload", Role::Restore, 1),
        ("ldp x29, x30, [sp], #32 // 16-byte Folded Reload", Role::Restore, 2),
        ("b .LBB0_0", Role::Jump, 1),
    ];
    assert_reads(&AARCH64, 32 + 5 * 4096, &lines);
}

#[test]
fn a_large_riscv_frame_is_made_in_two_steps() {
    let lines = [
        ("addi sp, sp, -496", Role::Work, 1),
        ("fsd fs0, 480(sp) # 8-byte Folded Spill", Role::Save, 1),
        ("lui a1, 6", Role::Constant, 1),
        ("addiw a1, a1, -1040", Role::Work, 1),
        ("sub sp, sp, a1", Role::Work, 1),
        ("sd a0, 8(sp) # 8-byte Folded Spill", Role::Spill, 1),
        ("fmv.d fs0, fa0", Role::Move, 1),
        ("fld fs0, 8(sp) # 8-byte Folded Reload", Role::Reload, 1),
        ("fld fs0, 480(sp) # 8-byte Folded Reload", Role::Restore, 1),
    ];
    assert_reads(&RISCV64, 496 + 6 * 4096 - 1040, &lines);
}

#[test]
fn arm_moves_lists_of_registers() {
    let lines = [
        ("push {r4, r5, lr}", Role::Save, 3),
        ("vpush {d8, d9}", Role::Save, 2),
        ("sub sp, sp, #12", Role::Work, 1),
        ("stmib sp, {r1, lr} @ 8-byte Folded Spill", Role::Spill, 2),
        ("ldr r1, [sp, #4] @ 4-byte Reload", Role::Reload, 1),
        ("vorr q0, q4, q4", Role::Move, 1),
        ("moveq r0, r1", Role::Work, 1),
        ("pop {r4, r5, pc}", Role::Restore, 3),
    ];
    assert_reads(&ARM, 40, &lines);
}

#[test]
fn a_spill_in_a_mips_delay_slot_is_found_by_its_address() {
    let lines = [
        ("addiu $sp, $sp, -48", Role::Work, 1),
        ("sw $ra, 44($sp) # 4-byte Folded Spill", Role::Save, 1),
        ("b $BB0_0", Role::Jump, 1),
        ("sw $2, 40($sp)", Role::Spill, 1),
        ("sw $2, 16($sp)", Role::Work, 1),
        ("lw $2, 40($sp) # 4-byte Folded Reload", Role::Reload, 1),
        ("lw $25, %call16(f)($19)", Role::ConstantLoad, 1),
        ("lw $ra, 44($sp) # 4-byte Folded Reload", Role::Restore, 1),
    ];
    assert_reads(&MIPS, 48, &lines);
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
    assert_eq!(X86_64.shape("addl 4(%rax,%rcx), %edx"), X86_64.shape("addl 4(%r8,%r9), %esi"));
    assert_eq!(X86_64.shape("movl 4(%rsp), %edx"), X86_64.shape("movl 12(%rsp), %edx"));
    assert_eq!(AARCH64.shape("ldr x0, [x1, #8]"), AARCH64.shape("ldr x2, [x3, #8]"));
    assert_ne!(MIPS.shape("addiu $1, $2, 3"), MIPS.shape("addiu $1, $2, 4"));
    assert_ne!(X86_64.shape("addl $1, %edx"), X86_64.shape("addl $2, %edx"));
}

#[test]
fn frequencies_are_uleb128_in_a_string() {
    let read = |data: &str| numbers::frequency(&format!("\t{data} # basic block frequency"));
    assert_eq!(read(".byte\t8"), Some(8));
    assert_eq!(read(r#".ascii "\201\"""#), Some(1 + (34 << 7)));
    assert_eq!(read(r#".ascii "\200\377\t""#), Some((127 << 7) + (9 << 14)));
    assert_eq!(read(r##".ascii "\200#""##), Some(35 << 7));
}
