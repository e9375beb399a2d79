// Resamples synthetic sound with each converter, and with each number of channels that has a filter
// loop of its own.

#include "driver.h"
#include "samplerate.h"

// A sawtooth wave of another pitch in each channel, over faint noise.
static float *make_sound(int frames, int channels) {
  float *samples = allocate(frames * channels * sizeof(float));
  for (int frame = 0; frame < frames; frame++)
    for (int channel = 0; channel < channels; channel++) {
      int32_t phase = frame * (19685266u + channel * 7000003u);
      samples[frame * channels + channel] = phase / 4e9f + (int32_t)next_random() / 1e11f;
    }
  return samples;
}

static void resample(int converter, int channels, int frames, double ratio) {
  int room = frames * ratio + 16;
  float *input = make_sound(frames, channels), *output = allocate(room * channels * sizeof(float));
  SRC_DATA data = {.data_in = input,
                   .input_frames = frames,
                   .data_out = output,
                   .output_frames = room,
                   .src_ratio = ratio};
  CHECK(src_simple(&data, converter, channels) == 0 && data.output_frames_gen > room - 32);
  sum_bytes(output, data.output_frames_gen * channels * sizeof(float));
  free(input);
  free(output);
}

static void resample_all(int frames, double up, double down) {
  static const int channels[] = {1, 2, 3, 4, 6};
  for (size_t i = 0; i < LENGTH(channels); i++) {
    resample(SRC_SINC_BEST_QUALITY, channels[i], frames / 4, up);
    resample(SRC_SINC_MEDIUM_QUALITY, channels[i], frames, down);
    resample(SRC_SINC_FASTEST, channels[i], frames, up);
    resample(SRC_LINEAR, channels[i], 2 * frames, up);
    resample(SRC_ZERO_ORDER_HOLD, channels[i], frames, down);
  }
}

int main(int argc, char **argv) {
  if (is_training(argc, argv))
    resample_all(8000, 1.5, 0.5);
  else
    resample_all(48000, 48000.0 / 44100, 32000.0 / 44100);
  return print_checksum();
}
