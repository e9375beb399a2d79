// Enough of the sanitizers' runtimes for a correct program. Debian has theirs for x86 only, and not
// for static links.
#pragma once

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#define IGNORED(name)                                                                              \
  void name(void) {}
#define FATAL(name)                                                                                \
  void name(void) { __builtin_trap(); }
#define EACH_SIZE(define, stem)                                                                    \
  define(stem##1) define(stem##2) define(stem##4) define(stem##8) define(stem##16)
#define MEMORY_FUNCTIONS(stem)                                                                     \
  void *stem##memcpy(void *to, const void *from, size_t n) { return memcpy(to, from, n); }         \
  void *stem##memmove(void *to, const void *from, size_t n) { return memmove(to, from, n); }       \
  void *stem##memset(void *to, int byte, size_t n) { return memset(to, byte, n); }

enum { STACK_BYTES = 4 << 20, PAGE_BYTES = 1 << 16 };

// SafeStack.

static _Alignas(16) char unsafe_stack[STACK_BYTES];
_Thread_local void *__safestack_unsafe_stack_ptr = unsafe_stack + STACK_BYTES;

// AddressSanitizer. Its checks are real, but only frames of fixed size are ever poisoned.

#if defined(__x86_64__)
uintptr_t __asan_shadow_memory_dynamic_address = 0x7fff8000;
#elif defined(__aarch64__) || defined(__riscv)
uintptr_t __asan_shadow_memory_dynamic_address = 1ul << 36;
#elif defined(__mips__)
uintptr_t __asan_shadow_memory_dynamic_address = 0x0aaa0000;
#else
uintptr_t __asan_shadow_memory_dynamic_address = 1 << 29;
#endif
int __asan_option_detect_stack_use_after_return;

static void map_shadow(uintptr_t start, uintptr_t end) {
  uintptr_t shadow = (start / 8 + __asan_shadow_memory_dynamic_address) & -PAGE_BYTES;
  mmap((void *)shadow, (end - start) / 8 + 2 * PAGE_BYTES, PROT_READ | PROT_WRITE,
       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

void __asan_init(void) {
  extern char __executable_start[], _end[];
  uintptr_t stack = (uintptr_t)__builtin_frame_address(0);
  map_shadow((uintptr_t)__executable_start, (uintptr_t)_end);
  map_shadow(stack - STACK_BYTES, stack);
}

#define SET_SHADOW(byte)                                                                           \
  void __asan_set_shadow_##byte(void *shadow, size_t n) { memset(shadow, 0x##byte, n); }
#define FAKE_STACK(class) FATAL(__asan_stack_malloc_##class) FATAL(__asan_stack_free_##class)

// clang-format off
SET_SHADOW(00) SET_SHADOW(f1) SET_SHADOW(f2) SET_SHADOW(f3) SET_SHADOW(f5) SET_SHADOW(f8)
FAKE_STACK(0) FAKE_STACK(1) FAKE_STACK(2) FAKE_STACK(3) FAKE_STACK(4) FAKE_STACK(5)
FAKE_STACK(6) FAKE_STACK(7) FAKE_STACK(8) FAKE_STACK(9) FAKE_STACK(10)
EACH_SIZE(FATAL, __asan_report_load) FATAL(__asan_report_load_n)
EACH_SIZE(FATAL, __asan_report_store) FATAL(__asan_report_store_n)
IGNORED(__asan_version_mismatch_check_v8) IGNORED(__asan_handle_no_return)
IGNORED(__asan_register_globals) IGNORED(__asan_unregister_globals)
IGNORED(__asan_register_elf_globals) IGNORED(__asan_unregister_elf_globals)
IGNORED(__asan_alloca_poison) IGNORED(__asan_allocas_unpoison)
MEMORY_FUNCTIONS(__asan_)

// ThreadSanitizer.

IGNORED(__tsan_init) IGNORED(__tsan_func_entry) IGNORED(__tsan_func_exit)
EACH_SIZE(IGNORED, __tsan_read) EACH_SIZE(IGNORED, __tsan_unaligned_read)
EACH_SIZE(IGNORED, __tsan_write) EACH_SIZE(IGNORED, __tsan_unaligned_write)
MEMORY_FUNCTIONS(__tsan_)
    // clang-format on
