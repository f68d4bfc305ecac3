// The weights with which a row or a column of an image is resized, for RenderImage.
//
// They are Pillow's: when an image shrinks, the filter widens with it, which is the antialiasing.
// Halving 8 pixels bilinearly, output 1 is (in[1] + 3 * in[2] + 3 * in[3] + in[4]) / 8.
#ifndef CC_CORE_DECODE_FILTER_H_
#define CC_CORE_DECODE_FILTER_H_

#include <cstdint>
#include <vector>

#include "cc/core/decode/view.h"

namespace dataops::decode {

// Output i is the sum of weights[i * taps + k] * in[first[i] + k], for each k below `taps`.
struct Filter {
  // Stretches `span` of `inputs` pixels to `outputs`. No tap lies outside of the inputs.
  static Filter Create(Interpolation interpolation, Span span, int64_t inputs, int64_t outputs,
                       bool is_reversed);

  size_t taps = 1;
  std::vector<int32_t> first;
  std::vector<float> weights;
  bool is_identity = false;
};

}  // namespace dataops::decode

#endif  // CC_CORE_DECODE_FILTER_H_
