// Tile registers are configured between greedy's two rounds. This is compiled and never called.
// FLAGS: --clang-flag=-mamx-int8
// REFUSED: AMX tile registers
#include <immintrin.h>

void copy_tile(const void *from, void *to) {
  __tile1024i tile = {16, 64};
  __tile_loadd(&tile, from, 64);
  __tile_stored(to, 64, tile);
}

int main(void) { return 0; }
