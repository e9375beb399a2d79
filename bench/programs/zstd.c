// Compresses a buffer at levels that select Zstandard's different match finders, and restores it.

#include "zstd.h"
#include "driver.h"

static void round_trip(const uint8_t *input, size_t size, int level) {
  uint8_t *packed = allocate(2 * size), *restored = allocate(size);
  size_t packed_size = ZSTD_compress(packed, 2 * size, input, size, level);
  CHECK(!ZSTD_isError(packed_size));
  CHECK(ZSTD_decompress(restored, size, packed, packed_size) == size);
  CHECK(memcmp(input, restored, size) == 0);
  sum_bytes(packed, packed_size);
  free(packed);
  free(restored);
}

int main(int argc, char **argv) {
  enum { TEXT_SIZE = 4 << 20, LOG_SIZE = 1 << 20 };
  if (is_training(argc, argv)) {
    const uint8_t *log = make_log(LOG_SIZE);
    round_trip(log, LOG_SIZE, 1);
    round_trip(log, LOG_SIZE, 4);
    round_trip(log, LOG_SIZE / 2, 5);
    round_trip(log, LOG_SIZE / 2, 10);
    round_trip(log, LOG_SIZE / 3, 14);
    round_trip(log, LOG_SIZE / 16, 18);
  } else {
    const uint8_t *text = make_text(TEXT_SIZE);
    round_trip(text, TEXT_SIZE, 1);
    round_trip(text, TEXT_SIZE, 3);
    round_trip(text, TEXT_SIZE, 5);
    round_trip(text, TEXT_SIZE / 2, 9);
    round_trip(text, TEXT_SIZE / 8, 13);
    round_trip(text, TEXT_SIZE / 8, 19);
  }
  return print_checksum();
}
