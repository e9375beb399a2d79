// What the drivers share: repeatable inputs, a checksum, and the choice of workload.
//
// A driver runs its reference workload, or with the argument `train` a shorter and different one,
// so that a profile is never measured on the input that it was trained on.

#ifndef REGATTA_DRIVER_H
#define REGATTA_DRIVER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

// Unlike assert, this survives -DNDEBUG.
#define CHECK(condition)                                                                           \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);                      \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

static inline bool is_training(int argc, char **argv) {
  bool training = argc == 2 && strcmp(argv[1], "train") == 0;
  if (argc > 1 && !training) {
    fprintf(stderr, "usage: %s [train]\n", argv[0]);
    exit(2);
  }
  return training;
}

static inline void *allocate(size_t size) {
  void *memory = malloc(size);
  CHECK(memory);
  return memory;
}

// Marsaglia's xorshift32.
static inline uint32_t next_random(void) {
  static uint32_t state = 2463534242u;
  state ^= state << 13;
  state ^= state >> 17;
  state ^= state << 5;
  return state;
}

static uint32_t checksum = 2166136261u;

static inline void sum_word(uint32_t word) {
  checksum = (checksum ^ word) * 16777619u;
  checksum ^= checksum >> 15;
}

static inline void sum_bytes(const void *data, size_t size) {
  const uint8_t *bytes = data;
  size_t at = 0;
  for (; at + 4 <= size; at += 4) {
    uint32_t word;
    memcpy(&word, bytes + at, 4);
    sum_word(word);
  }
  for (; at < size; at++)
    sum_word(bytes[at]);
}

static inline int print_checksum(void) {
  printf("%08x\n", (unsigned)checksum);
  return 0;
}

// The generators write whole words and lines, and so may run this far past the size asked for.
enum { OVERRUN = 128 };

// Prose, roughly: words of skewed frequency, some numbers, and repeated phrases.
static inline uint8_t *make_text(size_t size) {
  enum { WORDS = 4096, WORD_SIZE = 16 };
  static const char letters[] = "eeeetttaaooiinnsshrdlcumwfgypbvk";
  static char words[WORDS][WORD_SIZE];
  static uint8_t lengths[WORDS];
  for (int word = 0; word < WORDS; word++) {
    lengths[word] = 2 + next_random() % 9;
    for (int i = 0; i < lengths[word]; i++)
      words[word][i] = letters[next_random() % 32];
    if (word % 16 == 15)
      for (int i = 0; i < lengths[word]; i++)
        words[word][i] = '0' + next_random() % 10;
  }

  uint8_t *text = allocate(size + OVERRUN);
  for (size_t at = 0; at < size;) {
    uint32_t dice = next_random();
    if (dice % 32 == 0 && at > 8192) {
      memcpy(text + at, text + at - 64 - (dice >> 8) % 8000, 48);
      at += 16 + (dice >> 24) % 32;
    } else {
      uint32_t word = ((dice >> 8) % WORDS) >> (dice >> 29);
      memcpy(text + at, words[word], WORD_SIZE);
      at += lengths[word];
      text[at++] = (dice >> 20) % 16 ? ' ' : '\n';
    }
  }
  return text;
}

// A server's log: lines of one shape, with a rising clock and random identifiers.
static inline uint8_t *make_log(size_t size) {
  static const char *const methods[] = {"GET", "GET", "POST", "DELETE"};
  static const char *const paths[] = {"index", "users/list", "static/app", "search", "cart/items"};
  char *log = allocate(size + OVERRUN);
  unsigned clock = 0;
  for (size_t at = 0; at < size;) {
    unsigned dice = next_random(), session = next_random();
    clock += dice % 50;
    at += snprintf(log + at, OVERRUN, "%08u 10.0.%u.%u %s /%s?id=%x %u\n", clock, dice >> 30,
                   (dice >> 8) % 200, methods[(dice >> 16) % LENGTH(methods)],
                   paths[(dice >> 18) % LENGTH(paths)], session >> dice % 24, dice % 9 ? 200 : 404);
  }
  return (uint8_t *)log;
}

#endif
