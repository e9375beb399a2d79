// C has landing pads too: this cleanup runs as the thread unwinds.
// FLAGS: --clang-flag=-fexceptions
// REFUSED BY TEXT: the exception tables
#include "support.h"
#include <pthread.h>

static int cleaned;

static void clean(int *value) { cleaned = *value; }

static void *worker(void *unused) {
  __attribute__((cleanup(clean))) int value = 42;
  pthread_exit(0);
}

int main(void) {
  pthread_t thread;
  return pthread_create(&thread, 0, worker, 0) || pthread_join(thread, 0) || cleaned != 42;
}
