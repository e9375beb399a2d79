// Encodes and decodes synthetic stereo sound, as music (CELT) and as speech (SILK).

#include "opus.h"
#include "driver.h"

enum { SAMPLE_RATE = 48000, CHANNELS = 2, FRAME_SAMPLES = 960 };

// A phase wraps at 2^32, so this is its step per sample for each hertz.
static const uint32_t STEP_PER_HERTZ = 89478;

typedef struct {
  uint32_t first, second;
} Phases;

typedef void Synthesiser(int frame, Phases *phases, float *samples);

// Two sawtooth waves that climb at different rates, over faint noise.
static void glissando(int frame, Phases *phases, float *samples) {
  for (int i = 0; i < FRAME_SAMPLES; i++) {
    phases->first += (200 + frame % 50 * 9) * STEP_PER_HERTZ;
    phases->second += (331 + frame % 13 * 40) * STEP_PER_HERTZ;
    float low = (int32_t)phases->first / 8e9f, high = (int32_t)phases->second / 8e9f;
    float noise = (int32_t)next_random() / 1e11f;
    samples[2 * i] = low + high * low + noise;
    samples[2 * i + 1] = high - noise;
  }
}

// Plucked square-wave notes, with a burst of noise between them.
static void plucked_notes(int frame, Phases *phases, float *samples) {
  enum { NOTE_FRAMES = 8 };
  int note = frame / NOTE_FRAMES, age = frame % NOTE_FRAMES;
  for (int i = 0; i < FRAME_SAMPLES; i++) {
    phases->first += (110 + note * 37 % 300) * STEP_PER_HERTZ;
    float tone = (phases->first >> 31 ? 0.4f : -0.4f) / (1 + age);
    float noise = (int32_t)next_random() / (age == NOTE_FRAMES - 1 ? 1e10f : 1e12f);
    samples[2 * i] = tone + noise;
    samples[2 * i + 1] = tone / 2 - noise;
  }
}

static void round_trip(Synthesiser *synthesise, int frames, int application, int bit_rate) {
  static float input[CHANNELS * FRAME_SAMPLES], output[CHANNELS * FRAME_SAMPLES];
  OpusEncoder *encoder = opus_encoder_create(SAMPLE_RATE, CHANNELS, application, NULL);
  OpusDecoder *decoder = opus_decoder_create(SAMPLE_RATE, CHANNELS, NULL);
  CHECK(encoder && decoder);
  CHECK(opus_encoder_ctl(encoder, OPUS_SET_BITRATE(bit_rate)) == OPUS_OK);
  Phases phases = {0, 0};
  for (int frame = 0; frame < frames; frame++) {
    uint8_t packet[1500];
    synthesise(frame, &phases, input);
    int size = opus_encode_float(encoder, input, FRAME_SAMPLES, packet, sizeof packet);
    CHECK(size > 0);
    CHECK(opus_decode_float(decoder, packet, size, output, FRAME_SAMPLES, 0) == FRAME_SAMPLES);
    sum_bytes(packet, size);
    sum_bytes(output, 16 * sizeof(float));
  }
  opus_encoder_destroy(encoder);
  opus_decoder_destroy(decoder);
}

int main(int argc, char **argv) {
  if (is_training(argc, argv)) {
    round_trip(plucked_notes, 150, OPUS_APPLICATION_AUDIO, 80000);
    round_trip(plucked_notes, 80, OPUS_APPLICATION_VOIP, 18000);
  } else {
    round_trip(glissando, 700, OPUS_APPLICATION_AUDIO, 128000);
    round_trip(glissando, 300, OPUS_APPLICATION_VOIP, 24000);
  }
  return print_checksum();
}
