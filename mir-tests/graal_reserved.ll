; Under `graalcc`, r14 and r15 belong to the runtime, which may change them unannounced.

define graalcc i32 @identity(i32 %value) noinline {
  call void asm sideeffect "notq %r14; notq %r15", "~{rax},~{rbx},~{rcx},~{rdx},~{rsi},~{rdi},~{rbp},~{r8},~{r9},~{r10},~{r11},~{r12},~{r13}"()
  %result = call i32 asm sideeffect "movl $1, $0; notq %r14; notq %r15", "={eax},r"(i32 %value)
  ret i32 %result
}

define i32 @main() {
  %status = call graalcc i32 @identity(i32 0)
  ret i32 %status
}
