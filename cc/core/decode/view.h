// Chooses which part of an image an output shows. BatchDecoder calls this for each row.
//
// Random views are a seeded order: users resume runs with them, so the draws must not change.
#ifndef CC_CORE_DECODE_VIEW_H_
#define CC_CORE_DECODE_VIEW_H_

#include <cstdint>

#include "cc/core/decode/specs.h"

namespace dataops::decode {

struct Size {
  bool operator==(const Size& other) const {
    return height == other.height && width == other.width;
  }

  int64_t height = 0, width = 0;
};

// A range of rows or columns, in pixels of the stored image.
struct Span {
  double begin = 0, length = 0;
};

// What the whole output covers. A letterbox reaches beyond the image: 100 by 200 pixels in a square
// output have the rows {-50, 200} and the columns {0, 200}.
struct View {
  Span rows, columns;
  bool is_flipped = false;
};

// Equal seeds give equal views.
View ChooseView(const ImageSpec& spec, Size image, uint64_t seed);

// The same part of an image of another size, such as a mask at half the resolution.
View ScaleView(const View& view, Size from, Size to);

}  // namespace dataops::decode

#endif  // CC_CORE_DECODE_VIEW_H_
