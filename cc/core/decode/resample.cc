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
constexpr size_t kRowsAtOnce = 4;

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

// Blends along kRowsAtOnce rows, which share the loads of the weights. `kTaps` is 0 for any number.
template <size_t kChannels, size_t kTaps>
DATAOPS_INLINE void BlendColumns(const float* in, size_t in_stride, const Filter& filter,
                                 float* out, size_t out_stride) {
  const size_t taps = kTaps > 0 ? kTaps : filter.taps;
  const float* weights = filter.weights.data();
  for (const int32_t first : filter.first) {
    const float* const pixel = in + first * kChannels;
    Pixel sums[kRowsAtOnce];
    for (size_t r = 0; r < kRowsAtOnce; ++r)
      sums[r] = Load<Pixel>(pixel + r * in_stride) * weights[0];
    for (size_t k = 1; k < taps; ++k) {
      for (size_t r = 0; r < kRowsAtOnce; ++r)
        sums[r] += Load<Pixel>(pixel + r * in_stride + k * kChannels) * weights[k];
    }
    for (size_t r = 0; r < kRowsAtOnce; ++r)
      std::memcpy(out + r * out_stride, &sums[r], sizeof(Pixel));
    out += kChannels;
    weights += taps;
  }
}

template <size_t kChannels>
DATAOPS_INLINE void BlendColumns(const float* in, size_t in_stride, const Filter& filter,
                                 float* out, size_t out_stride) {
  if (filter.taps == 2) return BlendColumns<kChannels, 2>(in, in_stride, filter, out, out_stride);
  if (filter.taps == 3) return BlendColumns<kChannels, 3>(in, in_stride, filter, out, out_stride);
  if (filter.taps == 4) return BlendColumns<kChannels, 4>(in, in_stride, filter, out, out_stride);
  BlendColumns<kChannels, 0>(in, in_stride, filter, out, out_stride);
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

// Rows of floats for one image. They start on cache lines, so that no store straddles two.
struct Rows {
  explicit Rows(const Resampling& work)
      : blended_stride(Stride(work.pixels.window.width * work.spec.channels)),
        stride(Stride(work.size.width * work.spec.channels)),
        block((kRowsAtOnce * (blended_stride + stride) + 4 * stride) * sizeof(float)),
        blended(reinterpret_cast<float*>(block.data())),
        resized(blended + kRowsAtOnce * blended_stride),
        fill(resized + kRowsAtOnce * stride),
        planes(fill + stride),
        scale(planes + stride),
        shift(scale + stride) {
    std::fill(blended, shift + stride, 0);
    const ImageSpec& spec = work.spec;
    const size_t channels = spec.channels, width = work.size.width;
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
    for (size_t r = 0; r < kRowsAtOnce; ++r) std::copy_n(fill, stride, resized + r * stride);
  }

  static size_t Stride(size_t size) { return (size + kLanes + 15) / 16 * 16; }

  const size_t blended_stride, stride;
  const Block block;
  float *const blended, *const resized;  // kRowsAtOnce each.
  float *const fill, *const planes;
  float *const scale, *const shift;  // In the order in which the output is converted.
};

// Makes `count` rows of the content from row `first` on.
template <size_t kChannels>
DATAOPS_INLINE void ResizeRows(const Resampling& work, size_t first, size_t count,
                               const Rows& rows) {
  const bool is_wide = work.spec.dtype == DType::kUint16, keeps_columns = work.columns.is_identity;
  const size_t begin = work.content.left * kChannels, size = work.content.width * kChannels;
  float* const resized = rows.resized + begin;
  for (size_t r = 0; r < count; ++r) {
    float* const out =
        keeps_columns ? resized + r * rows.stride : rows.blended + r * rows.blended_stride;
    is_wide ? BlendRows<uint16_t>(work.pixels, work.rows, first + r, out)
            : BlendRows<uint8_t>(work.pixels, work.rows, first + r, out);
  }
  if (!keeps_columns)
    BlendColumns<kChannels>(rows.blended, rows.blended_stride, work.columns, resized, rows.stride);
  const float brightest = is_wide ? 65535 : 255;
  for (float* row = resized; count > 0; --count, row += rows.stride) {
    // The last pixel's spare lanes have run into the border.
    std::memcpy(row + size, rows.fill + begin + size, sizeof(Pixel));
    if (work.is_premultiplied) DivideByAlpha<kChannels>(row, work.content.width, brightest);
    if (work.is_premultiplied || work.spec.interpolation == Interpolation::kBicubic || is_wide)
      Clamp(row, size, brightest);
  }
}

template <size_t kChannels>
DATAOPS_INLINE void ResampleChannels(const Resampling& work, char* out) {
  const Rows rows(work);
  const size_t height = work.size.height, width = work.size.width,
               content_rows = work.content.height;
  const DType dtype = work.spec.dtype;
  const size_t planes = work.spec.channels_first ? kChannels : 1, size = width * kChannels / planes;
  const size_t row_bytes = size * InfoOf(dtype).size;
  for (size_t y = 0; y < height; ++y) {
    const float* row = rows.fill;
    if (const size_t inner = y - work.content.top; inner < content_rows) {
      if (inner % kRowsAtOnce == 0)
        ResizeRows<kChannels>(work, inner, std::min(kRowsAtOnce, content_rows - inner), rows);
      row = rows.resized + inner % kRowsAtOnce * rows.stride;
    }
    if (planes > 1) {
      SeparateChannels<kChannels>(row, width, rows.planes);
      row = rows.planes;
    }
    for (size_t plane = 0, at = 0; plane < planes; ++plane, at += size)
      Convert(row + at, rows.scale + at, rows.shift + at, size, dtype,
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
