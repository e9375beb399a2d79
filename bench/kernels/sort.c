// A heap sort, and a binary search of its result.
#include "kernel.h"

static inline void sink(uint32_t *heap, int at, int length) {
  uint32_t held = heap[at];
  for (int child; (child = 2 * at + 1) < length; at = child) {
    child += child + 1 < length && heap[child + 1] > heap[child];
    if (heap[child] <= held)
      break;
    heap[at] = heap[child];
  }
  heap[at] = held;
}

KERNEL void sort(uint32_t *items, int length) {
  for (int i = length / 2 - 1; i >= 0; i--)
    sink(items, i, length);
  while (--length > 0) {
    uint32_t largest = items[0];
    items[0] = items[length], items[length] = largest;
    sink(items, 0, length);
  }
}

KERNEL int rank(const uint32_t *items, int length, uint32_t wanted) {
  int low = 0;
  while (low < length) {
    int middle = (low + length) >> 1;
    if (items[middle] < wanted)
      low = middle + 1;
    else
      length = middle;
  }
  return low;
}

uint32_t items[500];

int main(void) {
  for (int round = 0; round < 10; round++) {
    for (int i = 0; i < LENGTH(items); i++)
      items[i] = noise();
    sort(items, LENGTH(items));
    for (int i = 0; i < 200; i++)
      absorb(rank(items, LENGTH(items), noise()));
  }
  return report();
}
