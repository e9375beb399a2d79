; An XRay sled lies between a load and its constant, which is in reach only if the sled is empty.
; FLAGS: --target=armv7-linux-gnueabihf -static -fuse-ld=lld
; ALLOCATORS: best
; GREEDY FAILS
; EMULATOR: qemu-arm

define double @scale(double %x) noinline "function-instrument"="xray-always" {
  %scaled = fmul double %x, 1.25e3
  %kept = call double asm sideeffect "b 1f\0A.space 992\0A1:", "=w,0"(double %scaled)
  ret double %kept
}

define i32 @main() {
  %result = call double @scale(double 2.0)
  %wrong = fcmp une double %result, 2.5e3
  %status = zext i1 %wrong to i32
  ret i32 %status
}
