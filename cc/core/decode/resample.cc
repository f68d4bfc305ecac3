#include "cc/core/decode/resample.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "cc/core/decode/half_floats.h"

// The code below is compiled once for each set of instructions, by being inlined into a function
// that names the set. Its loops are written for the compiler to vectorise: with SSE2 or AVX2 on
// x86-64, and with NEON on aarch64.
#define DATAOPS_INLINE inline __attribute__((always_inline))

namespace dataops::decode {
namespace {

// One pixel. With fewer than four channels, the other lanes hold the next pixel's and are ignored.
using Pixel = float __attribute__((vector_size(16)));
constexpr size_t kLanes = 4;

template <size_t kTaps, bool kAdds, typename Sample>
DATAOPS_INLINE void BlendSomeRows(const uint8_t* first, size_t stride, const float* weights,
                                  size_t size, float* __restrict out) {
  const Sample* rows[kTaps];
  float weight[kTaps];
  for (size_t k = 0; k < kTaps; ++k) {
    rows[k] = reinterpret_cast<const Sample*>(first + k * stride);
    weight[k] = weights[k];
  }
  for (size_t i = 0; i < size; ++i) {
    float sum = kAdds ? out[i] + weight[0] * rows[0][i] : weight[0] * rows[0][i];
    for (size_t k = 1; k < kTaps; ++k) sum += weight[k] * rows[k][i];
    out[i] = sum;
  }
}

template <typename Sample>
DATAOPS_INLINE void BlendRows(const Pixels& pixels, const Filter& filter, size_t y, float* out) {
  const float* weights = &filter.weights[y * filter.taps];
  const uint8_t* first = pixels.row(filter.first[y]);
  const size_t stride = pixels.stride, size = pixels.window.width * pixels.channels;
  size_t taps = filter.taps;
  while (taps > 1 && weights[taps - 1] == 0) --taps;
  // First the remainder, and then three rows at a time.
  size_t done = (taps - 1) % 3 + 1;
  if (done == 1) BlendSomeRows<1, false, Sample>(first, stride, weights, size, out);
  if (done == 2) BlendSomeRows<2, false, Sample>(first, stride, weights, size, out);
  if (done == 3) BlendSomeRows<3, false, Sample>(first, stride, weights, size, out);
  for (; done < taps; done += 3)
    BlendSomeRows<3, true, Sample>(first + done * stride, stride, weights + done, size, out);
}

// `kTaps` is 0 for any number.
template <size_t kChannels, size_t kTaps>
DATAOPS_INLINE void BlendColumns(const float* in, const Filter& filter, float* out) {
  const size_t taps = kTaps > 0 ? kTaps : filter.taps;
  const float* weights = filter.weights.data();
  for (const int32_t first : filter.first) {
    const float* const pixel = in + first * kChannels;
    Pixel sum = Load<Pixel>(pixel) * weights[0];
    for (size_t k = 1; k < taps; ++k) sum += Load<Pixel>(pixel + k * kChannels) * weights[k];
    std::memcpy(out, &sum, sizeof sum);
    out += kChannels;
    weights += taps;
  }
}

template <size_t kChannels>
DATAOPS_INLINE void BlendColumns(const float* in, const Filter& filter, float* out) {
  switch (filter.taps) {
    case 1:
      return BlendColumns<kChannels, 1>(in, filter, out);
    case 2:
      return BlendColumns<kChannels, 2>(in, filter, out);
    case 3:
      return BlendColumns<kChannels, 3>(in, filter, out);
    case 4:
      return BlendColumns<kChannels, 4>(in, filter, out);
    case 5:
      return BlendColumns<kChannels, 5>(in, filter, out);
    default:
      return BlendColumns<kChannels, 0>(in, filter, out);
  }
}

DATAOPS_INLINE void Clamp(float* values, size_t size, float brightest) {
  for (size_t i = 0; i < size; ++i) values[i] = std::min(std::max(values[i], 0.0f), brightest);
}

template <size_t kChannels>
DATAOPS_INLINE void DivideByAlpha(float* pixel, size_t width, float brightest) {
  for (; width > 0; --width, pixel += kChannels) {
    const float alpha = pixel[kChannels - 1], factor = alpha < 0.5f ? 0 : brightest / alpha;
    for (size_t c = 0; c + 1 < kChannels; ++c) pixel[c] *= factor;
  }
}

template <size_t kChannels>
DATAOPS_INLINE void SeparateChannels(const float* __restrict in, size_t width,
                                     float* __restrict out) {
#pragma GCC ivdep
  for (size_t x = 0; x < width; ++x) {
    for (size_t c = 0; c < kChannels; ++c) out[c * width + x] = in[x * kChannels + c];
  }
}

DATAOPS_INLINE void Convert(const float* in, const float* scale, const float* shift, size_t size,
                            DType dtype, char* __restrict out) {
  auto* const halves = reinterpret_cast<uint16_t*>(out);
  auto* const floats = reinterpret_cast<float*>(out);
  if (dtype == DType::kUint8) {
    for (size_t i = 0; i < size; ++i) out[i] = static_cast<int32_t>(in[i] + 0.5f);
  } else if (dtype == DType::kUint16) {
    for (size_t i = 0; i < size; ++i) halves[i] = static_cast<int32_t>(in[i] + 0.5f);
  } else if (dtype == DType::kFloat16) {
    for (size_t i = 0; i < size; ++i) halves[i] = ToFloat16(in[i] * scale[i] + shift[i]);
  } else if (dtype == DType::kBfloat16) {
    for (size_t i = 0; i < size; ++i) halves[i] = ToBfloat16(in[i] * scale[i] + shift[i]);
  } else {
    for (size_t i = 0; i < size; ++i) floats[i] = in[i] * scale[i] + shift[i];
  }
}

// Rows of floats. All but `blended` are as long as a row of the output.
struct Rows {
  explicit Rows(const Resampling& work) {
    const ImageSpec& spec = work.spec;
    const size_t channels = spec.channels, width = work.size.width, size = width * channels;
    blended.resize(work.pixels.window.width * channels + kLanes);
    for (std::vector<float>* row : {&fill, &planes, &scale, &shift}) row->resize(size + kLanes);
    for (size_t c = 0; c < channels; ++c) {
      const float factor = 1 / (255 * spec.deviation[c]),
                  term = (0 - spec.mean[c]) / spec.deviation[c];
      for (size_t x = 0; x < width; ++x) {
        const size_t converted = spec.channels_first ? c * width + x : x * channels + c;
        scale[converted] = factor;
        shift[converted] = term;
        fill[x * channels + c] = spec.fill[c];
      }
    }
    resized = fill;
  }

  std::vector<float> blended, resized, fill, planes;
  std::vector<float> scale, shift;  // In the order in which the output is converted.
};

template <size_t kChannels>
DATAOPS_INLINE void ResizeRow(const Resampling& work, size_t y, Rows& rows) {
  const bool is_wide = work.spec.dtype == DType::kUint16;
  const size_t begin = work.content.left * kChannels, size = work.content.width * kChannels;
  float* const resized = &rows.resized[begin];
  float* const blended = work.columns.is_identity ? resized : rows.blended.data();
  is_wide ? BlendRows<uint16_t>(work.pixels, work.rows, y, blended)
          : BlendRows<uint8_t>(work.pixels, work.rows, y, blended);
  if (!work.columns.is_identity) BlendColumns<kChannels>(blended, work.columns, resized);
  // The last pixel's spare lanes have run into the border.
  std::memcpy(resized + size, &rows.fill[begin + size], sizeof(Pixel));
  const float brightest = is_wide ? 65535 : 255;
  if (work.is_premultiplied) DivideByAlpha<kChannels>(resized, work.content.width, brightest);
  if (work.is_premultiplied || work.spec.interpolation == Interpolation::kBicubic || is_wide)
    Clamp(resized, size, brightest);
}

template <size_t kChannels>
DATAOPS_INLINE void ResampleChannels(const Resampling& work, char* out) {
  Rows rows(work);
  const auto [height, width] = work.size;
  const DType dtype = work.spec.dtype;
  const size_t planes = work.spec.channels_first ? kChannels : 1, size = width * kChannels / planes;
  const size_t row_bytes = size * InfoOf(dtype).size;
  for (int64_t y = 0; y < height; ++y) {
    const bool is_border = y < work.content.top || y >= work.content.top + work.content.height;
    if (!is_border) ResizeRow<kChannels>(work, y - work.content.top, rows);
    const float* row = is_border ? rows.fill.data() : rows.resized.data();
    if (planes > 1) {
      SeparateChannels<kChannels>(row, width, rows.planes.data());
      row = rows.planes.data();
    }
    for (size_t plane = 0, at = 0; plane < planes; ++plane, at += size)
      Convert(row + at, &rows.scale[at], &rows.shift[at], size, dtype,
              out + (plane * height + y) * row_bytes);
  }
}

DATAOPS_INLINE void ResampleAny(const Resampling& work, char* out) {
  if (work.spec.channels == 1) ResampleChannels<1>(work, out);
  if (work.spec.channels == 2) ResampleChannels<2>(work, out);
  if (work.spec.channels == 3) ResampleChannels<3>(work, out);
  if (work.spec.channels == 4) ResampleChannels<4>(work, out);
}

#ifdef __x86_64__
__attribute__((target("avx2,fma"))) void ResampleWithAvx2(const Resampling& work, char* out) {
  ResampleAny(work, out);
}
#endif

}  // namespace

void Resample(const Resampling& work, char* out, [[maybe_unused]] Instructions instructions) {
#ifdef __x86_64__
  if (instructions == Instructions::kBest && __builtin_cpu_supports("avx2") &&
      __builtin_cpu_supports("fma"))
    return ResampleWithAvx2(work, out);
#endif
  ResampleAny(work, out);
}

}  // namespace dataops::decode
