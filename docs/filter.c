// A recursive filter, whose inputs and outputs both rotate through delay lines.
#include <stdio.h>

enum { LENGTH = 4096 };
int input[LENGTH], output[LENGTH];

__attribute__((noinline)) void filter(const int *x, int *y, int n) {
  int x1 = 0, x2 = 0, x3 = 0, y1 = 0, y2 = 0;
  for (int i = 0; i < n; i++) {
    int x0 = x[i];
    int y0 = (3 * x0 + 5 * x1 + 7 * x2 + 11 * x3 + 13 * y1 - 6 * y2) >> 5;
    y[i] = y0;
    x3 = x2, x2 = x1, x1 = x0, y2 = y1, y1 = y0;
  }
}

int main(void) {
  unsigned sum = 0;
  for (int i = 0; i < LENGTH; i++)
    input[i] = i * 7919 % 1000;
  for (int shorter = 0; shorter < 200; shorter++) {
    filter(input, output, LENGTH - shorter);
    sum = sum * 31 + output[LENGTH - 1 - shorter];
  }
  printf("%u\n", sum);
}
