// Resizes, flips, normalises and transposes decoded pixels, for RenderImage.
//
// It makes a few output rows at a time, so that all but the input and the output stays in the
// first-level cache: it blends some input rows into a row of floats, blends along that row, and
// converts the result straight into the batch. Rows come first because that blend is plain vector
// arithmetic, and leaves the costlier one only as many rows as the output has.
#ifndef CC_CORE_DECODE_RESAMPLE_H_
#define CC_CORE_DECODE_RESAMPLE_H_

#include "cc/core/decode/filter.h"
#include "cc/core/decode/image_reader.h"

namespace dataops::decode {

struct Resampling {
  const ImageSpec& spec;
  const Pixels& pixels;  // With the spec's channels, and 16-bit samples if its dtype is uint16.
  const Filter& rows;
  const Filter& columns;
  Size size;              // Of the output.
  Window content;         // Where the filters' outputs lie in it. The rest is the spec's fill.
  bool is_premultiplied;  // Whether colours are to be divided by the last channel.
};

enum class Instructions { kBaseline, kBest };  // Tests compare the two.

// Throws std::bad_alloc.
void Resample(const Resampling& work, char* out, Instructions instructions = Instructions::kBest);

}  // namespace dataops::decode

#endif  // CC_CORE_DECODE_RESAMPLE_H_
