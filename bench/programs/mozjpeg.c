// Compresses a synthetic picture, with trellis quantisation and as plain JPEG, and decodes it.

// First, since jpeglib.h needs stdio.h.
#include "driver.h"

#include "jpeglib.h"

enum { CHANNELS = 3 };

typedef struct {
  int width, height;
  uint8_t *pixels;
} Picture;

// Gradients, rings and tiles with sharp edges, under noise whose strength varies by `tile`.
static Picture make_picture(int width, int height, int tile) {
  uint8_t *pixels = allocate((size_t)width * height * CHANNELS), *pixel = pixels;
  for (int y = 0; y < height; y++) {
    for (int x = 0; x < width; x++) {
      int patch = x / tile * 7 + y / tile * 13, ring = abs((x * x + y * y) / 200 % 128 - 64);
      int noise = next_random() % (2 << patch % 5);
      *pixel++ = x * 150 / width + ring + noise;
      *pixel++ = y * 120 / height + patch % 4 * 30 + noise;
      *pixel++ = patch % 3 * 40 + 2 * ring + noise;
    }
  }
  return (Picture){width, height, pixels};
}

static void decode(const uint8_t *packed, size_t size, J_DCT_METHOD method) {
  struct jpeg_error_mgr errors;
  struct jpeg_decompress_struct decoder = {.err = jpeg_std_error(&errors)};
  jpeg_create_decompress(&decoder);
  jpeg_mem_src(&decoder, packed, size);
  CHECK(jpeg_read_header(&decoder, TRUE) == JPEG_HEADER_OK);
  decoder.dct_method = method;
  CHECK(jpeg_start_decompress(&decoder));
  uint8_t *row = allocate(decoder.output_width * CHANNELS);
  while (decoder.output_scanline < decoder.output_height) {
    CHECK(jpeg_read_scanlines(&decoder, &row, 1) == 1);
    sum_bytes(row, decoder.output_width * CHANNELS);
  }
  CHECK(jpeg_finish_decompress(&decoder) && errors.num_warnings == 0);
  jpeg_destroy_decompress(&decoder);
  free(row);
}

static void round_trip(Picture picture, int profile, int quality, J_DCT_METHOD method) {
  struct jpeg_error_mgr errors;
  struct jpeg_compress_struct encoder = {.err = jpeg_std_error(&errors)};
  uint8_t *packed = NULL;
  unsigned long size = 0;
  jpeg_create_compress(&encoder);
  jpeg_mem_dest(&encoder, &packed, &size);
  encoder.image_width = picture.width;
  encoder.image_height = picture.height;
  encoder.input_components = CHANNELS;
  encoder.in_color_space = JCS_RGB;
  jpeg_c_set_int_param(&encoder, JINT_COMPRESS_PROFILE, profile);
  jpeg_set_defaults(&encoder);
  jpeg_set_quality(&encoder, quality, TRUE);
  encoder.dct_method = method;
  jpeg_start_compress(&encoder, TRUE);
  for (int y = 0; y < picture.height; y++) {
    uint8_t *row = picture.pixels + y * picture.width * CHANNELS;
    CHECK(jpeg_write_scanlines(&encoder, &row, 1) == 1);
  }
  jpeg_finish_compress(&encoder);
  jpeg_destroy_compress(&encoder);
  sum_bytes(packed, size);
  decode(packed, size, method);
  free(packed);
}

int main(int argc, char **argv) {
  if (is_training(argc, argv)) {
    Picture picture = make_picture(400, 400, 23);
    round_trip(picture, JCP_MAX_COMPRESSION, 70, JDCT_ISLOW);
    round_trip(picture, JCP_FASTEST, 80, JDCT_ISLOW);
    round_trip(picture, JCP_FASTEST, 60, JDCT_IFAST);
    round_trip(picture, JCP_FASTEST, 90, JDCT_FLOAT);
  } else {
    Picture picture = make_picture(1200, 880, 50);
    round_trip(picture, JCP_MAX_COMPRESSION, 85, JDCT_ISLOW);
    round_trip(picture, JCP_FASTEST, 95, JDCT_ISLOW);
    round_trip(picture, JCP_FASTEST, 50, JDCT_IFAST);
    round_trip(picture, JCP_FASTEST, 75, JDCT_FLOAT);
  }
  return print_checksum();
}
