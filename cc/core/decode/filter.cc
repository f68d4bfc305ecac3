#include "cc/core/decode/filter.h"

#include <algorithm>
#include <cmath>

namespace dataops::decode {
namespace {

float Triangle(float x) { return std::max(0.0f, 1 - x); }

// Keys (1981), with a = -0.5.
float Cubic(float x) {
  if (x < 1) return (1.5f * x - 2.5f) * x * x + 1;
  return x < 2 ? ((2.5f - 0.5f * x) * x - 4) * x + 2 : 0;
}

void PickNearest(Span span, int64_t inputs, Filter* filter) {
  const double step = span.length / filter->first.size();
  // A running sum rounds as Pillow's does, which decides where a centre lies on an edge.
  double center = span.begin + step / 2;
  for (int32_t& first : filter->first) {
    first = std::min<int64_t>(center, inputs - 1);
    center += step;
  }
  filter->weights.assign(filter->first.size(), 1);
}

void Weigh(bool is_cubic, Span span, int64_t inputs, Filter* filter) {
  const size_t outputs = filter->first.size();
  const double step = span.length / outputs, widening = std::max(step, 1.0);
  const double radius = (is_cubic ? 2 : 1) * widening;
  const int64_t taps = filter->taps = std::min<int64_t>(std::ceil(2 * radius), inputs);
  filter->weights.resize(outputs * taps);
  for (size_t i = 0; i < outputs; ++i) {
    const double center = span.begin + (i + 0.5) * step;
    const int64_t first = std::clamp<int64_t>(center - radius + 0.5, 0, inputs - taps);
    filter->first[i] = first;
    float* const weights = &filter->weights[i * taps];
    const float offset = first + 0.5 - center, narrowing = 1 / widening;
    float sum = 0;
    for (int64_t k = 0; k < taps; ++k) {
      const float distance = std::abs(offset + k) * narrowing;
      sum += weights[k] = is_cubic ? Cubic(distance) : Triangle(distance);
    }
    for (int64_t k = 0; k < taps; ++k) weights[k] /= sum;
  }
}

}  // namespace

Filter Filter::Create(Interpolation interpolation, Span span, int64_t inputs, int64_t outputs,
                      bool is_reversed) {
  Filter filter;
  filter.first.resize(outputs);
  const bool keeps_pixels = span.begin == 0 && span.length == outputs;
  filter.is_identity = keeps_pixels && !is_reversed;
  if (keeps_pixels || interpolation == Interpolation::kNearest) {
    PickNearest(span, inputs, &filter);
  } else {
    Weigh(interpolation == Interpolation::kBicubic, span, inputs, &filter);
  }
  if (is_reversed) {
    std::reverse(filter.first.begin(), filter.first.end());
    for (int64_t i = 0; i < outputs / 2; ++i) {
      float* const weights = &filter.weights[i * filter.taps];
      std::swap_ranges(weights, weights + filter.taps,
                       &filter.weights[(outputs - 1 - i) * filter.taps]);
    }
  }
  return filter;
}

}  // namespace dataops::decode
