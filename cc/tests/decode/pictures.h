// Makes stored images and descriptions of decoded features, for tests and for the fuzzer.
#ifndef CC_TESTS_DECODE_PICTURES_H_
#define CC_TESTS_DECODE_PICTURES_H_

#include <webp/encode.h>
#include <zlib.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

// It needs the declarations above.
#include <jpeglib.h>

#include "cc/core/base/bytes.h"
#include "cc/core/base/random.h"
#include "cc/core/decode/view.h"
#include "cc/core/example/encoder.h"

namespace dataops::decode {

inline std::string Noise(size_t size, uint64_t seed) {
  Random random(seed);
  std::string bytes(size, 0);
  for (char& byte : bytes) byte = random.Next();
  return bytes;
}

inline std::string Deflated(std::string_view bytes) {
  uLongf size = compressBound(bytes.size());
  std::string out(size, 0);
  compress(reinterpret_cast<Bytef*>(out.data()), &size,
           reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  return out.substr(0, size);
}

// `channels` is 1, 3 or 4, which is CMYK.
inline std::string NoisyJpeg(Size size, int channels, int subsampling = 2,
                             bool is_progressive = false) {
  jpeg_compress_struct jpeg;
  jpeg_error_mgr errors;
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  unsigned char* out = nullptr;
  unsigned long out_size = 0;
  jpeg_mem_dest(&jpeg, &out, &out_size);
  jpeg.image_height = size.height;
  jpeg.image_width = size.width;
  jpeg.input_components = channels;
  jpeg.in_color_space = channels == 1 ? JCS_GRAYSCALE : channels == 3 ? JCS_RGB : JCS_CMYK;
  jpeg_set_defaults(&jpeg);
  jpeg.comp_info[0].h_samp_factor = jpeg.comp_info[0].v_samp_factor = subsampling;
  if (is_progressive) jpeg_simple_progression(&jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  for (int64_t y = 0; y < size.height; ++y) {
    std::string noise = Noise(size.width * channels, y);
    JSAMPROW row = reinterpret_cast<JSAMPROW>(noise.data());
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  const std::string stored(reinterpret_cast<char*>(out), out_size);
  std::free(out);
  return stored;
}

// `type` is the colour type of the PNG specification.
inline std::string NoisyPng(Size size, int type, int bits = 8, bool has_transparency = false) {
  const auto number = [](uint32_t value) {
    std::string bytes;
    Append(&bytes, __builtin_bswap32(value));
    return bytes;
  };
  const auto chunk = [&](const std::string& named) {
    return number(named.size() - 4) + named +
           number(crc32(0, reinterpret_cast<const Bytef*>(named.data()), named.size()));
  };
  const int channels = type == 3 ? 1 : (type & 2 ? 3 : 1) + (type & 4 ? 1 : 0);
  std::string rows;
  for (int64_t y = 0; y < size.height; ++y)
    rows += static_cast<char>(y % 5) + Noise((size.width * channels * bits + 7) / 8, y);
  const std::string form = {static_cast<char>(bits), static_cast<char>(type), 0, 0, 0};
  return "\x89PNG\r\n\x1a\n" + chunk("IHDR" + number(size.width) + number(size.height) + form) +
         (type == 3 ? chunk("PLTE" + Noise(6, 0)) : "") +
         (has_transparency ? chunk("tRNS" + Noise(2 * channels, 0)) : "") +
         chunk("IDAT" + Deflated(rows)) + chunk("IEND");
}

inline std::string NoisyWebp(Size size) {
  const std::string pixels = Noise(size.height * size.width * 4, 0);
  uint8_t* out = nullptr;
  const size_t out_size = WebPEncodeRGBA(reinterpret_cast<const uint8_t*>(pixels.data()),
                                         size.width, size.height, size.width * 4, 50, &out);
  const std::string stored(reinterpret_cast<char*>(out), out_size);
  WebPFree(out);
  return stored;
}

// An Example whose feature "x" holds `value`.
inline std::string RecordOf(std::string_view value) {
  example::Encoder encoder;
  encoder.AddString(example::EncodedKey("x"), value);
  return std::string(encoder.Finish());
}

// The two below describe one feature, "x".
inline FieldWriter BeginDescription(bool is_image, DType dtype) {
  FieldWriter fields;
  for (const uint64_t number : {1, 0, 1}) fields.Number(number);
  fields.Text("x");
  fields.Text("x");
  fields.Number(is_image);
  fields.Text(InfoOf(dtype).name);
  return fields;
}

inline std::string Describe(const ArraySpec& spec) {
  constexpr const char* kEncodings[] = {"raw", "zlib", "tensor", "npy", "list"};
  FieldWriter fields = BeginDescription(false, spec.dtype);
  fields.Text(kEncodings[static_cast<int>(spec.encoding)]);
  fields.Number(spec.shape.size());
  for (const int64_t size : spec.shape) fields.Number(size);
  return fields.bytes();
}

inline std::string Describe(const ImageSpec& spec) {
  constexpr const char* kCrops[] = {"", "RandomResizedCrop", "CenterCrop", "Letterbox"};
  constexpr const char* kInterpolations[] = {"bilinear", "bicubic", "nearest"};
  FieldWriter fields = BeginDescription(true, spec.dtype);
  const auto reals = [&](const auto& values) {
    for (const double value : values) fields.Number(Load<uint64_t>(&value));
  };
  for (const int64_t number : {spec.height, spec.width, spec.channels}) fields.Number(number);
  fields.Text(kCrops[static_cast<int>(spec.crop.kind)]);
  reals(spec.crop.scale);
  reals(spec.crop.ratio);
  fields.Number(spec.flips);
  fields.Text(kInterpolations[static_cast<int>(spec.interpolation)]);
  fields.Number(spec.channels_first);
  for (const auto& values : {spec.mean, spec.deviation, spec.fill}) reals(values);
  fields.Number(0);
  fields.Number(spec.has_geometry);
  return fields.bytes();
}

}  // namespace dataops::decode

#endif  // CC_TESTS_DECODE_PICTURES_H_
