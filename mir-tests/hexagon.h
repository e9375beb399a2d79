// Debian has no C library for Hexagon, so its cases start and exit by themselves.
#pragma once

int main(void);

void _start(void) {
  register int status __asm__("r0") = main();
  register int exit_call __asm__("r6") = 93;
  __asm__ volatile("trap0(#1)" : : "r"(status), "r"(exit_call));
}
