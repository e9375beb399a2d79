; `done` is laid out before the loop, and has two sums of a base that the loop recomputes. From LLVM 20,
; the addressing mode pass derives one sum from the other, loses the base's other uses, and deletes it.
; FLAGS: --target hexagon --llc-flag=-relocation-model=static --llc-flag=-hexagon-small-data-threshold=0
; ALLOCATORS: best ssa exact
; REFUSED BY TEXT: cannot carry the target

target triple = "hexagon-unknown-linux-musl"

@words = dso_local global [256 x i32] zeroinitializer, align 8

define dso_local void @run(i32 %rounds, i64 %extra) noinline optsize {
entry:
  store volatile i32 3, ptr getelementptr (i32, ptr @words, i32 108)
  %a = load volatile i32, ptr getelementptr (i32, ptr @words, i32 107)
  %b = load volatile i32, ptr getelementptr (i32, ptr @words, i32 106)
  %start = add i32 %a, %b
  br label %loop

done:
  %first = load i32, ptr getelementptr (i32, ptr @words, i32 138)
  %first.new = add i32 %first, %sum.next
  store i32 %first.new, ptr getelementptr (i32, ptr @words, i32 138)
  %second = load i32, ptr getelementptr (i32, ptr @words, i32 200)
  %second.new = add i32 %second, %rounds
  store i32 %second.new, ptr getelementptr (i32, ptr @words, i32 200)
  store i64 %extra, ptr getelementptr (i32, ptr @words, i32 230)
  ret void

loop:
  %sum = phi i32 [ %start, %entry ], [ %sum.next, %latch ]
  %left = phi i32 [ %rounds, %entry ], [ %left.next, %latch ]
  %step = load volatile i32, ptr getelementptr (i32, ptr @words, i32 108)
  %more = load volatile i32, ptr getelementptr (i32, ptr @words, i32 109)
  %both = add i32 %step, %more
  %sum.next = add i32 %sum, %both
  call void asm sideeffect "r0 = #-1; r1 = #-1; r2 = #-1; r3 = #-1; r4 = #-1; r5 = #-1", "~{r0},~{r1},~{r2},~{r3},~{r4},~{r5},~{r6},~{r7},~{r8},~{r9},~{r10},~{r11},~{r12},~{r13},~{r14},~{r15},~{r16},~{r17},~{r18},~{r19},~{r20},~{r21},~{r22},~{r23},~{r24},~{r25},~{r26},~{r27},~{r28}"()
  %has.room = icmp slt i32 %sum.next, 100
  br i1 %has.room, label %latch, label %done

latch:
  %left.next = add i32 %left, -1
  %is.more = icmp ne i32 %left.next, 0
  br i1 %is.more, label %loop, label %done
}

define i32 @main() {
  call void @run(i32 5, i64 7)
  %sum = load volatile i32, ptr getelementptr (i32, ptr @words, i32 138)
  %status = xor i32 %sum, 15
  ret i32 %status
}
