; At -Oz, RISC-V may keep an address in a register that a call with a KCFI check destroys, as in
; type_check_compressible.c. Only the plugin can prevent that.
; FLAGS: --target riscv64
; REFUSED BY TEXT: a call with a KCFI check
target triple = "riscv64-unknown-linux-gnu"

@callee = global ptr @answer

define i32 @answer() #0 !kcfi_type !1 {
  ret i32 42
}

define i32 @main() #0 {
  %callee = load volatile ptr, ptr @callee
  %answer = call i32 %callee() [ "kcfi"(i32 917620134) ]
  %status = sub i32 %answer, 42
  ret i32 %status
}

attributes #0 = { minsize nounwind optsize "target-features"="+m,+a,+f,+d,+c" }

!llvm.module.flags = !{!0, !2}
!0 = !{i32 4, !"kcfi", i32 1}
!1 = !{i32 917620134}
!2 = !{i32 1, !"target-abi", !"lp64d"}
