; A frozen value that one path leaves undefined is the same in its register and in its slot.
; ALLOCATORS: best ssa irc exact
target triple = "x86_64-unknown-linux-gnu"

@seen = global [2 x i64] zeroinitializer

define void @record(i64 %value, ptr %place) noinline {
  store volatile i64 %value, ptr %place
  ret void
}

define i64 @load() noinline {
  %value = load volatile i64, ptr @seen
  ret i64 %value
}

define void @record_twice(i32 %choice) noinline {
entry:
  switch i32 %choice, label %join [ i32 1, label %one
                                    i32 2, label %two ]
one:
  %loaded = call i64 @load()
  br label %join
two:
  %other = call i64 @load()
  %sum = add i64 %other, 3
  br label %join
join:
  %value = phi i64 [ undef, %entry ], [ %loaded, %one ], [ %sum, %two ]
  %frozen = freeze i64 %value
  call void @record(i64 %frozen, ptr @seen)
  call void asm sideeffect "movq $$-1, %rdi", "~{rax},~{rcx},~{rdx},~{rsi},~{rdi},~{r8},~{r9},~{r10},~{r11},~{rbx},~{rbp},~{r12},~{r13},~{r14},~{r15}"()
  call void @record(i64 %frozen, ptr getelementptr (i64, ptr @seen, i64 1))
  ret void
}

define i32 @main() {
  call void @record_twice(i32 777)
  %first = load volatile i64, ptr @seen
  %second = load volatile i64, ptr getelementptr (i64, ptr @seen, i64 1)
  %differ = icmp ne i64 %first, %second
  %status = zext i1 %differ to i32
  ret i32 %status
}
