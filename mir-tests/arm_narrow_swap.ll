; At -O0, a narrow compare-and-swap zero-extends its expected value in place. The wide value that it
; came from must survive.
; FLAGS: --target=armv7-linux-gnueabihf -static -fuse-ld=lld -O0
; ALLOCATORS: best ssa irc exact
; GREEDY FAILS
; EMULATOR: qemu-arm

@cell = global i16 7
@wide = global i32 196615

define i32 @swap_and_add(ptr %address, i32 %wide) noinline {
  %expected = trunc i32 %wide to i16
  %outcome = cmpxchg ptr %address, i16 %expected, i16 1 monotonic monotonic
  %old = extractvalue { i16, i1 } %outcome, 0
  %extended = zext i16 %old to i32
  %sum = add i32 %extended, %wide
  ret i32 %sum
}

define i32 @main() {
  %wide = load volatile i32, ptr @wide
  %sum = call i32 @swap_and_add(ptr @cell, i32 %wide)
  %is_wrong = icmp ne i32 %sum, 196622
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
