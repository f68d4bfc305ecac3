// Resizes one image as TensorFlow's ops do, which never average over more than two pixels a side.
// Only the rows that are needed are computed, one at a time, so the image is never held as floats.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "cc/core/base/bytes.h"
#include "cc/core/fusion/call.h"
#include "cc/core/fusion/wide_vectors.h"

namespace dataops::fusion {
namespace {

// An output pixel lies `share` of the way from input pixel `low` to `high`.
struct Between {
  int64_t low, high;
  float share;
};

// The call's numbers say whether corners are aligned, and whether centres are at half pixels.
std::vector<Between> Places(const Call& call, int64_t from, int64_t to) {
  const bool aligns = (*call.numbers)[0] != 0 && to > 1, has_centres = (*call.numbers)[1] != 0;
  const float scale = (from - aligns) / static_cast<float>(to - aligns);
  std::vector<Between> places(to);
  const auto pixel = [&](float place) {
    return std::clamp<int64_t>(static_cast<int64_t>(place), 0, from - 1);
  };
  for (int64_t i = 0; i < to; ++i) {
    const float place = has_centres ? (i + 0.5f) * scale - 0.5f : i * scale;
    places[i] = {pixel(std::floor(place)), pixel(std::ceil(place)), place - std::floor(place)};
  }
  return places;
}

// Takes the batch axis from the input, and gives the shape of the result, which has one.
Status OneImage(Call& call, Value* image, Shape* shape) {
  constexpr int64_t kLongestSide = 1 << 20;
  std::vector<int64_t> size;
  DATAOPS_RETURN_IF_ERROR(call.Integers(1, 1, &size));
  const Shape& from = call[0].shape;
  if (from.rank != 4 || from[0] != 1 || from.elements() == 0 || size.size() != 2 ||
      std::min(size[0], size[1]) < 1 ||
      std::max({size[0], size[1], from[1], from[2]}) > kLongestSide ||
      ((*call.numbers)[0] != 0 && (*call.numbers)[1] != 0))
    return call.Decline("it takes one image, and two sizes above zero");
  (*image = call[0]).Rearrange({1, 2, 3});
  return call.ToShape({1, size[0], size[1], from[3]}, shape);
}

using FourFloats = float __attribute__((vector_size(16)));
constexpr int64_t kSpareFloats = 4;  // A line is read and written this far past its end.

// `places` count floats here, and not pixels. A pixel's last four floats may reach into the next
// pixel, and so are written first.
void BlendAcross(const float* in, const std::vector<Between>& places, int64_t channels,
                 float* out) {
  WithWideVectors([=, first = places.data(), last = places.data() + places.size()] {
    for (int64_t c = (channels - 1) / 4 * 4; c >= 0; c -= 4) {
      float* to = out + c;
      for (const Between* place = first; place != last; ++place, to += channels) {
        const auto low = Load<FourFloats>(in + place->low + c);
        const auto high = Load<FourFloats>(in + place->high + c);
        const FourFloats blend = low + (high - low) * place->share;
        std::memcpy(to, &blend, sizeof blend);
      }
    }
    return true;
  });
}

void BlendDown(const float* top, const float* bottom, float share, int64_t length, float* out) {
  WithWideVectors([=] {
    for (int64_t i = 0; i < length; ++i) out[i] = top[i] + (bottom[i] - top[i]) * share;
    return true;
  });
}

Status ResizeBilinear(Call& call, Value* result) {
  Value image;
  Shape shape;
  DATAOPS_RETURN_IF_ERROR(OneImage(call, &image, &shape));
  if (shape == call[0].shape) return Cast(call, DType::kFloat32, &(*result = call[0]));
  DATAOPS_RETURN_IF_ERROR(Cast(call, DType::kFloat32, &image));
  auto* out = reinterpret_cast<float*>(call.Allocate(DType::kFloat32, shape, result));
  if (out == nullptr) return {};
  std::vector<Between> across = Places(call, image.shape[1], shape[2]);
  const int64_t channels = shape[3], length = shape[2] * channels;
  for (Between& place : across) place = {place.low * channels, place.high * channels, place.share};
  std::vector<float> line(image.shape[1] * channels + kSpareFloats);
  // Neighbouring lines differ in their last bit, which therefore says where each is kept.
  std::vector<float> blended[2];
  int64_t held[2] = {-1, -1};
  for (const Between& place : Places(call, image.shape[0], shape[1])) {
    for (const int64_t y : {place.low, place.high}) {
      if (std::exchange(held[y % 2], y) == y) continue;
      DATAOPS_RETURN_IF_ERROR(
          call.writer.Write(image, y, y + 1, reinterpret_cast<char*>(line.data())));
      blended[y % 2].resize(length + kSpareFloats);
      BlendAcross(line.data(), across, channels, blended[y % 2].data());
    }
    const float *top = blended[place.low % 2].data(), *bottom = blended[place.high % 2].data();
    BlendDown(top, bottom, place.share, length, out);
    out += length;
  }
  return {};
}

std::vector<int64_t> NearestPixels(int64_t from, int64_t to) {
  const float scale = from / static_cast<float>(to);
  std::vector<int64_t> pixels(to);
  for (int64_t i = 0; i < to; ++i)
    pixels[i] = std::min(static_cast<int64_t>((i + 0.5f) * scale), from - 1);
  return pixels;
}

Status ResizeNearest(Call& call, Value* result) {
  Value image;
  Shape shape;
  DATAOPS_RETURN_IF_ERROR(OneImage(call, &image, &shape));
  if ((*call.numbers)[1] == 0) return call.Decline("it takes centres at half pixels");
  char* out = call.Allocate(image.dtype, shape, result);
  if (out == nullptr) return {};
  const std::vector<int64_t> across = NearestPixels(image.shape[1], shape[2]);
  const size_t bytes = shape[3] * image.width();
  std::vector<char> line(image.shape[1] * bytes);
  const auto pick = [&](auto size) {
    for (const int64_t x : across)
      out = static_cast<char*>(std::memcpy(out, &line[x * size], size)) + size;
  };
  for (const int64_t y : NearestPixels(image.shape[0], shape[1])) {
    DATAOPS_RETURN_IF_ERROR(call.writer.Write(image, y, y + 1, line.data()));
    if (bytes == 1) {
      pick(std::integral_constant<size_t, 1>());
    } else if (bytes == 3) {
      pick(std::integral_constant<size_t, 3>());
    } else {
      pick(bytes);
    }
  }
  return {};
}

}  // namespace

const std::vector<Operator>& ResizeOperators() {
  static const auto& operators = *new std::vector<Operator>{
      {"resize_bilinear", 2, 2, ResizeBilinear, 1}, {"resize_nearest", 2, 2, ResizeNearest, 1}};
  return operators;
}

}  // namespace dataops::fusion
