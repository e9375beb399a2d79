// A fault jumps back into the function from its last loop, so the frame must last until the return.
// ALLOCATORS: best ssa irc exact
#include "support.h"
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

enum { COUNT = 24 };
struct Node {
  struct Node *next;
  long value;
};

static sigjmp_buf retry;
struct Node sound = {0, 7}, *volatile list;
volatile long weights[COUNT];

static void on_fault(int number) { siglongjmp(retry, 1); }

NOINLINE long total(void) {
  if (!list)
    return -1;
  long kept[COUNT], sum = 0;
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    kept[i] = weights[i];
  if (sigsetjmp(retry, 1))
    list = &sound;
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    sum = sum * 3 + (kept[i] ^ weights[0]);
  for (struct Node *node = list; node; node = node->next)
    sum += node->value;
  return sum;
}

int main(void) {
  signal(SIGSEGV, on_fault);
  alarm(5);
  for (int i = 0; i < COUNT; i++)
    weights[i] = i + 1;
  list = &sound;
  long undisturbed = total();
  list = (struct Node *)16;
  return total() != undisturbed;
}
