#include "cc/core/decode/view.h"

#include <algorithm>
#include <cmath>

#include "cc/core/base/random.h"

namespace dataops::decode {
namespace {

double WholePixels(double length, double most) { return std::clamp(std::round(length), 1.0, most); }

Span Centered(double length, double side) {
  length = WholePixels(length, side);
  return {std::floor((side - length) / 2), length};
}

// The largest box whose width over its height is `ratio`, times `fraction`.
View CenterBox(Size image, double ratio, double fraction) {
  const double width = std::min<double>(image.width, image.height * ratio) * fraction;
  return {Centered(width / ratio, image.height), Centered(width, image.width)};
}

// The distribution of Szegedy et al. (2015), with torchvision's ten tries and its last resort.
View RandomBox(const Crop& crop, Size image, Random& random) {
  const auto uniform = [&](double low, double high) {
    return low + (high - low) * random.Fraction();
  };
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = image.height * image.width * uniform(crop.scale[0], crop.scale[1]);
    const double ratio = std::exp(uniform(std::log(crop.ratio[0]), std::log(crop.ratio[1])));
    const double height = std::round(std::sqrt(area / ratio)),
                 width = std::round(std::sqrt(area * ratio));
    if (height < 1 || height > image.height || width < 1 || width > image.width) continue;
    const double top = random.Below(image.height - height + 1);
    const double left = random.Below(image.width - width + 1);
    return {{top, height}, {left, width}};
  }
  const double own_ratio = static_cast<double>(image.width) / image.height;
  return CenterBox(image, std::clamp(own_ratio, crop.ratio[0], crop.ratio[1]), 1);
}

// The image takes a whole number of the output's pixels.
Span Letterboxed(double side, double output, double scale) {
  const Span inside = Centered(side * scale, output);
  return {0 - inside.begin * side / inside.length, output * side / inside.length};
}

View BoxOf(const ImageSpec& spec, Size image, Random& random) {
  const double height = image.height, width = image.width;
  switch (spec.crop.kind) {
    case CropKind::kRandomResized:
      return RandomBox(spec.crop, image, random);
    case CropKind::kCenter:
      return CenterBox(image, static_cast<double>(spec.width) / spec.height, spec.crop.scale[0]);
    case CropKind::kLetterbox: {
      const double scale = std::min(spec.height / height, spec.width / width);
      return {Letterboxed(height, spec.height, scale), Letterboxed(width, spec.width, scale)};
    }
    default:
      return {{0, height}, {0, width}};
  }
}

}  // namespace

View ChooseView(const ImageSpec& spec, Size image, uint64_t seed) {
  Random random(seed);
  // Always drawn, and first, so that the flip and the crop do not depend on each other.
  const bool coin = random.Below(2);
  View view = BoxOf(spec, image, random);
  view.is_flipped = spec.flips && coin;
  return view;
}

View ScaleView(const View& view, Size from, Size to) {
  if (from == to) return view;
  const auto scaled = [](Span span, double from, double to) {
    return Span{span.begin * to / from, span.length * to / from};
  };
  return {scaled(view.rows, from.height, to.height), scaled(view.columns, from.width, to.width),
          view.is_flipped};
}

}  // namespace dataops::decode
