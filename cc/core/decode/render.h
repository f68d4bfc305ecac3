// Turns one stored image into one row of a batch, for BatchDecoder.
#ifndef CC_CORE_DECODE_RENDER_H_
#define CC_CORE_DECODE_RENDER_H_

#include "cc/core/decode/image_reader.h"
#include "cc/core/decode/resample.h"

namespace dataops::decode {

// Writes `view` of the image as `size` pixels in the spec's form. Throws std::bad_alloc.
Status RenderImage(const ImageSpec& spec, const View& view, Size size, ImageReader& reader,
                   char* out, Instructions instructions = Instructions::kBest);

}  // namespace dataops::decode

#endif  // CC_CORE_DECODE_RENDER_H_
