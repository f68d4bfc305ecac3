// Writes one image of a row into a batch's arrays, with its geometry. BatchDecoder calls it for a
// record's image, and RowWriter for each frame of a row of steps.
#ifndef CC_CORE_DECODE_IMAGE_OUTPUTS_H_
#define CC_CORE_DECODE_IMAGE_OUTPUTS_H_

#include <array>
#include <cstdint>

#include "cc/core/decode/image_reader.h"
#include "cc/core/decode/view.h"

namespace dataops::decode {

// Where the pixels go, and then the box, the flip and the source size if the spec has geometry.
using ImageOutputs = std::array<char*, 4>;

// The crop and flip are drawn from `row_seed` for `leader`, whose stored image has the size `led`.
// That is the feature itself unless it is `like` another. Throws std::bad_alloc.
Status WriteImage(const ImageSpec& spec, const DecodedFeature& leader, Size led, uint64_t row_seed,
                  Size size, ImageReader& reader, const ImageOutputs& outputs);

}  // namespace dataops::decode

#endif  // CC_CORE_DECODE_IMAGE_OUTPUTS_H_
