// With Zcmp, a handler's probing loop would destroy t1 and t2 before they are saved. A program
// cannot call a handler, so it is the check on the finished frame that tests this one.
// GREEDY FAILS
// NEEDS LLVM 20
// FLAGS: --target=riscv64-linux-gnu -static -fuse-ld=lld -fstack-clash-protection
// FLAGS: -march=rv64imafc_zcmp -mabi=lp64 -nostdlib -Wl,-e,start
// EMULATOR: qemu-riscv64
volatile int place;

__attribute__((interrupt)) void handler(void) {
  volatile char buffer[70000];
  buffer[place] = 1;
  __asm__ volatile("" ::: "s0", "s1");
}

__attribute__((naked)) void start(void) { __asm__("li a0, 0; li a7, 93; ecall"); }
