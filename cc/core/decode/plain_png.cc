#include "cc/core/decode/plain_png.h"

#include <cstring>
#include <vector>

#include "cc/core/base/bytes.h"
#include "cc/core/decode/inflate.h"

namespace dataops::decode {
namespace {

uint32_t BigEndian(const char* bytes) { return __builtin_bswap32(Load<uint32_t>(bytes)); }

// The contents of the IDAT chunks.
bool FindData(std::string_view bytes, std::vector<std::string_view>* parts) {
  constexpr size_t kSignatureBytes = 8, kFramingBytes = 12;
  for (bytes.remove_prefix(kSignatureBytes); bytes.size() >= kFramingBytes;) {
    const size_t size = BigEndian(bytes.data());
    if (size > bytes.size() - kFramingBytes) return false;
    const std::string_view type = bytes.substr(4, 4);
    if (type != "IDAT" && !parts->empty()) return true;
    if (type == "IDAT" || type == "IHDR") {
      if (libdeflate_crc32(0, type.data(), size + 4) != BigEndian(type.data() + size + 4))
        return false;
      if (type == "IDAT") parts->push_back(bytes.substr(8, size));
    } else if (type == "tRNS" || (type[0] & 0x20) == 0) {  // It is needed if it has a capital.
      return false;
    }
    bytes.remove_prefix(size + kFramingBytes);
  }
  return false;
}

// The samples of one pixel, in the first lanes.
using Samples = int16_t __attribute__((vector_size(16)));
using Bytes = uint8_t __attribute__((vector_size(16)));
using Words = uint32_t __attribute__((vector_size(16)));

// Reads four bytes whatever the pixel's size.
inline Samples LoadPixel(const uint8_t* pixel) {
  const Bytes bytes = reinterpret_cast<Bytes>(Words{Load<uint32_t>(pixel)});
  return reinterpret_cast<Samples>(__builtin_shufflevector(bytes, Bytes{}, 0, 16, 1, 17, 2, 18, 3,
                                                           19, 4, 20, 5, 21, 6, 22, 7, 23));
}

template <size_t kChannels>
inline void StorePixel(Samples samples, uint8_t* pixel) {
  for (size_t c = 0; c < kChannels; ++c) pixel[c] = samples[c];
}

inline Samples Distance(Samples a, Samples b) { return (a > b ? a : b) - (a < b ? a : b); }

// Adds `predict(left, above, above_left)` to each pixel.
template <size_t kChannels, typename Predict>
void AddPredictions(uint8_t* row, const uint8_t* prior, size_t size, Predict predict) {
  Samples left = {}, above_left = {};
  // Each load comes before the store that it overlaps, which it would have to wait for.
  Samples stored = LoadPixel(row);
  for (size_t i = 0; i < size; i += kChannels) {
    const Samples above = LoadPixel(prior + i);
    left = (stored + predict(left, above, above_left)) & 255;
    stored = LoadPixel(row + i + kChannels);
    StorePixel<kChannels>(left, row + i);
    above_left = above;
  }
}

// The filters of the PNG specification, section 9.
template <size_t kChannels>
bool Unfilter(const Pixels& pixels) {
  const size_t size = pixels.stride - 1;
  const std::vector<uint8_t> zeros(size + 4);
  const uint8_t* prior = zeros.data();
  for (int64_t y = 0; y < pixels.window.height; prior = pixels.row(y++)) {
    uint8_t* const row = pixels.row(y);
    const auto add = [&](auto predict) { AddPredictions<kChannels>(row, prior, size, predict); };
    switch (row[-1]) {
      case 0:
        break;
      case 1:
        add([](Samples left, Samples, Samples) { return left; });
        break;
      case 2:
        for (size_t i = 0; i < size; ++i) row[i] += prior[i];
        break;
      case 3:
        add([](Samples left, Samples above, Samples) { return (left + above) >> 1; });
        break;
      case 4:
        add([](Samples left, Samples above, Samples corner) {
          const Samples from_left = Distance(above, corner), from_above = Distance(left, corner);
          const Samples from_corner = Distance(left, corner + corner - above);
          const Samples other = from_above > from_corner ? corner : above;
          return from_left > (from_above < from_corner ? from_above : from_corner) ? other : left;
        });
        break;
      default:
        return false;
    }
  }
  return true;
}

}  // namespace

bool ReadPlainPng(std::string_view bytes, const ImageHeader& header, Pixels* pixels) {
  constexpr size_t kReadPastTheEnd = 4;
  std::vector<std::string_view> parts;
  if (!FindData(bytes, &parts)) return false;
  std::string_view stream = parts[0];
  const Block joined(parts.size() > 1 ? bytes.size() : 0);
  if (parts.size() > 1) {
    size_t size = 0;
    for (const std::string_view part : parts) size += part.copy(joined.data() + size, part.size());
    stream = {joined.data(), size};
  }
  // Each row has the number of its filter in front.
  pixels->window = {0, 0, header.size.height, header.size.width};
  pixels->channels = header.channels;
  pixels->stride = 1 + header.size.width * header.channels;
  const size_t expected = header.size.height * pixels->stride;
  pixels->block = std::make_shared<Block>(expected + kReadPastTheEnd);
  char* const data = pixels->block->data();
  pixels->first = reinterpret_cast<uint8_t*>(data) + 1;
  std::memset(data + expected, 0, kReadPastTheEnd);
  size_t size = 0;
  if (InflateZlib(stream, data, expected, &size) != Inflated::kOk || size != expected) return false;
  constexpr bool (*kUnfilter[])(const Pixels&) = {Unfilter<1>, Unfilter<2>, Unfilter<3>,
                                                  Unfilter<4>};
  return kUnfilter[header.channels - 1](*pixels);
}

}  // namespace dataops::decode
