// Compresses a buffer with bzip2 and restores it.

#include "bzlib.h"
#include "driver.h"

static void round_trip(uint8_t *input, unsigned size, int block_size) {
  unsigned packed_size = 2 * size, restored_size = size;
  char *packed = allocate(packed_size), *restored = allocate(restored_size);
  CHECK(BZ2_bzBuffToBuffCompress(packed, &packed_size, (char *)input, size, block_size, 0, 30) ==
        BZ_OK);
  CHECK(BZ2_bzBuffToBuffDecompress(restored, &restored_size, packed, packed_size, 0, 0) == BZ_OK);
  CHECK(restored_size == size && memcmp(input, restored, size) == 0);
  sum_bytes(packed, packed_size);
  free(packed);
  free(restored);
}

int main(int argc, char **argv) {
  enum { TEXT_SIZE = 3 << 20, LOG_SIZE = 1 << 19 };
  if (is_training(argc, argv))
    round_trip(make_log(LOG_SIZE), LOG_SIZE, 3);
  else
    round_trip(make_text(TEXT_SIZE), TEXT_SIZE, 9);
  return print_checksum();
}
