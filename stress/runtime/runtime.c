// What every random program is linked with. Stock clang compiles it, once for each target.

#include <stddef.h>
#include <stdint.h>

#ifdef __hexagon__
#include "hexagon.c"
uintptr_t __stack_chk_guard = 0x5eed0a00;
void __stack_chk_fail(void) { _exit(1); }
void mcount(void) {}
#elif defined(_WIN32)
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <stdlib.h>
#include <unwind.h>
#define HAS_UNWINDER
#elif !defined(__linux__)
#include <stdio.h>
#include <unistd.h>
#else
#define HAS_UNWINDER
#define HAS_SIGNALS
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

#include "sanitizers.h"
#endif

// A value that is wrongly left in a scratch register must not outlive a call by luck.
#if defined(__x86_64__) || defined(__i386__) || defined(__aarch64__)
#define CLOBBERING __attribute__((zero_call_used_regs("all")))
#else
#define CLOBBERING
#endif

enum { ROUNDS = 12, FUEL = 60, WORDS = 272, TICKS = 1000000, SINK_BYTES = 64 };

// The two builds of the program. Each plays a round, and says whether it can play another.
int reference(void), subject(void);

// All input and output of the random functions. An access starts in the first 1024 bytes.
_Alignas(64) uint32_t memory[WORDS];
// How many more backward jumps may be taken.
int fuel;
// For stores that only have to happen.
_Alignas(64) unsigned char sinks[2][SINK_BYTES];

static uint32_t checksum;

// Unbuffered, so that a crash loses nothing.
static void print(const char *text) {
#ifdef __hexagon__
  size_t length = 0;
  while (text[length])
    length++;
  write(1, text, length);
#else
  fputs(text, stdout);
#endif
}

// Hashes the memory into the checksum, and leaves fresh input and fuel for the next call.
static void stir(void) {
  fuel = FUEL;
  for (int i = 0; i < WORDS; i++) {
    checksum = (checksum + memory[i]) * 2654435761u;
    memory[i] = checksum ^= checksum >> 15;
  }
}

// Follows each call of a random function.
void report(int function) {
  stir();
  char line[] = "f# ########\n";
  line[1] = '0' + function;
  for (int i = 0; i < 8; i++)
    line[10 - i] = "0123456789abcdef"[checksum >> 4 * i & 15];
  print(line);
}

CLOBBERING uint32_t mix(uint32_t value) { return value * 2654435761u >> 7; }

// Writes both ends of an object in a frame, and makes the checksum depend on its alignment.
CLOBBERING void touch(uint32_t *object, uint32_t words, uint32_t alignment) {
  object[0] = object[words - 1] = words;
  memory[0] += (uintptr_t)object & (alignment - 1);
}

void compare_sinks(uint32_t bytes) {
  int differ = 0;
  for (uint32_t i = 0; i < bytes; i++)
    differ |= sinks[0][i] != sinks[1][i];
  memory[0] += differ;
}

// The reference build of a Csmith program calls this in every block.
void tick(void) {
  static int ticks;
  if (++ticks == TICKS) {
    print("endless\n");
    _exit(0);
  }
}

#ifdef HAS_UNWINDER
static _Unwind_Reason_Code never_stop() { return _URC_NO_REASON; }

// Unwinds one time in four. A forced unwind enters the nearest cleanup, which need not resume, so
// this is `throw` and `catch` without a C++ library.
uint32_t maybe_unwind(uint32_t value) {
  static struct _Unwind_Exception exception;
  if (value % 4 == 0) {
    _Unwind_ForcedUnwind(&exception, never_stop, NULL);
    __builtin_trap();
  }
  return value;
}
#endif

#ifdef HAS_SIGNALS
sigjmp_buf landing;
// A program sets this to null when it wants to be interrupted once.
uint32_t *volatile hazard = memory;

// Overwrites what lies below the stack pointer, as any handler may.
static void recover(int signal) {
  volatile uint32_t junk[256];
  for (int i = 0; i < 256; i++)
    junk[i] = signal;
  hazard = memory;
  siglongjmp(landing, 1);
}

static void on_signal(int number) {
  if (!hazard)
    recover(number);
  // The program did not ask for this fault, which is fatal when it comes again.
  signal(number, SIG_DFL);
}

void maybe_interrupt(uint32_t by_signal) {
  if (!hazard && by_signal)
    raise(SIGUSR1);
  else if (!hazard)
    recover(0);
}
#endif

static void start_shadow_call_stack(void) {
  static uintptr_t stack[256] __attribute__((unused));
#if defined(__aarch64__)
  __asm__ volatile("mov x18, %0" : : "r"(stack));
#elif defined(__riscv)
  __asm__ volatile("mv gp, %0" : : "r"(stack));
#endif
}

static void play(int program(void)) {
  checksum = 1;
  for (int i = 0; i < WORDS; i++)
    memory[i] = i;
  stir();
  start_shadow_call_stack();
  for (int round = 0; round < ROUNDS && program(); round++)
    continue;
}

int main(void) {
#ifndef __hexagon__
  setvbuf(stdout, NULL, _IONBF, 0);
#endif
#ifdef _WIN32
  _setmode(_fileno(stdout), _O_BINARY);
#endif
#ifdef HAS_SIGNALS
  signal(SIGSEGV, on_signal);
  signal(SIGUSR1, on_signal);
#endif
  play(reference);
  print("subject\n");
  play(subject);
  return 0;
}
