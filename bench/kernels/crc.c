// CRC-32, four bytes at a time.
#include "kernel.h"

uint32_t tables[4][256];

KERNEL uint32_t crc(uint32_t state, const uint8_t *bytes, int length) {
  for (; length >= 4; length -= 4, bytes += 4) {
    state ^= bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
    state = tables[3][state & 255] ^ tables[2][state >> 8 & 255] ^ tables[1][state >> 16 & 255] ^
            tables[0][state >> 24];
  }
  while (length--)
    state = tables[0][(state ^ *bytes++) & 255] ^ state >> 8;
  return state;
}

uint8_t message[1500];

int main(void) {
  for (int i = 0; i < 256; i++) {
    uint32_t entry = i;
    for (int bit = 0; bit < 32; bit++) {
      entry = entry >> 1 ^ (entry & 1 ? 0xedb88320 : 0);
      tables[bit / 8][i] = entry;
    }
  }
  for (int i = 0; i < LENGTH(message); i++)
    message[i] = noise();
  for (int round = 0; round < 150; round++)
    absorb(crc(digest, message + round, LENGTH(message) - round));
  return report();
}
