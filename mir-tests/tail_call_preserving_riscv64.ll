; Under preserve_most, RISC-V's epilogue puts back the arguments that a tail call has changed.
; GREEDY FAILS
; NEEDS LLVM 22
; FLAGS: --target=riscv64-linux-gnu -static -fuse-ld=lld -w
; EMULATOR: qemu-riscv64

@seen = global i64 0

define preserve_mostcc void @note(i64 %digit) noinline {
  %before = load volatile i64, ptr @seen
  %tens = mul i64 %before, 10
  %after = add i64 %tens, %digit
  store volatile i64 %after, ptr @seen
  ret void
}

define preserve_mostcc void @promised(i64 %digit) noinline {
  %next = add i64 %digit, 1
  musttail call preserve_mostcc void @note(i64 %next)
  ret void
}

define preserve_mostcc void @allowed(i64 %digit) noinline {
  %next = add i64 %digit, 1
  tail call preserve_mostcc void @note(i64 %next)
  ret void
}

define i32 @main() {
  call preserve_mostcc void @promised(i64 1)
  call preserve_mostcc void @allowed(i64 4)
  %seen = load volatile i64, ptr @seen
  %is_wrong = icmp ne i64 %seen, 25
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
