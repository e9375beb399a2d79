// Deflates a buffer at several levels, and inflates it again.

#include "zlib.h"
#include "driver.h"

static void round_trip(const uint8_t *input, size_t size, int level) {
  uLongf packed_size = 2 * size, restored_size = size;
  uint8_t *packed = allocate(packed_size), *restored = allocate(restored_size);
  CHECK(compress2(packed, &packed_size, input, size, level) == Z_OK);
  CHECK(uncompress(restored, &restored_size, packed, packed_size) == Z_OK);
  CHECK(restored_size == size && memcmp(input, restored, size) == 0);
  sum_bytes(packed, packed_size);
  free(packed);
  free(restored);
}

int main(int argc, char **argv) {
  enum { TEXT_SIZE = 3 << 20, LOG_SIZE = 1 << 20 };
  if (is_training(argc, argv)) {
    const uint8_t *log = make_log(LOG_SIZE);
    round_trip(log, LOG_SIZE, 2);
    round_trip(log, LOG_SIZE, 5);
  } else {
    const uint8_t *text = make_text(TEXT_SIZE);
    round_trip(text, TEXT_SIZE, 1);
    round_trip(text, TEXT_SIZE, 6);
    round_trip(text, TEXT_SIZE, 9);
  }
  return print_checksum();
}
