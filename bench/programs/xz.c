// Compresses a buffer with a fast and a thorough xz preset, and restores it.

#include "driver.h"
#include "lzma.h"

static void round_trip(const uint8_t *input, size_t size, uint32_t preset) {
  uint8_t *packed = allocate(2 * size), *restored = allocate(size);
  size_t packed_size = 0, consumed = 0, restored_size = 0;
  uint64_t memory_limit = UINT64_MAX;
  CHECK(lzma_easy_buffer_encode(preset, LZMA_CHECK_CRC64, NULL, input, size, packed, &packed_size,
                                2 * size) == LZMA_OK);
  CHECK(lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed, &consumed, packed_size, restored,
                                  &restored_size, size) == LZMA_OK);
  CHECK(restored_size == size && memcmp(input, restored, size) == 0);
  sum_bytes(packed, packed_size);
  free(packed);
  free(restored);
}

int main(int argc, char **argv) {
  enum { TEXT_SIZE = 1 << 20, LOG_SIZE = 1 << 17 };
  if (is_training(argc, argv)) {
    const uint8_t *log = make_log(LOG_SIZE);
    round_trip(log, LOG_SIZE, 2);
    round_trip(log, LOG_SIZE, 5);
  } else {
    const uint8_t *text = make_text(TEXT_SIZE);
    round_trip(text, TEXT_SIZE, 1);
    round_trip(text, TEXT_SIZE, 6);
  }
  return print_checksum();
}
