#include "cc/core/decode/render.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace dataops::decode {
namespace {

// The part of a view that lies in the image, and the outputs that show it.
struct Axis {
  Axis(Span view, int64_t side, int64_t outputs) {
    // Rounding errors of a letterbox must not cost a pixel.
    const auto snapped = [&](double at) {
      return std::clamp<double>(std::abs(at - std::round(at)) < 1e-6 ? std::round(at) : at, 0,
                                side);
    };
    const double begin = snapped(view.begin), end = snapped(view.begin + view.length);
    source = {begin, end - begin};
    const auto output_at = [&](double at) {
      return std::llround((at - view.begin) / view.length * outputs);
    };
    first_output = std::clamp<int64_t>(output_at(begin), 0, outputs - 1);
    output_count = std::clamp<int64_t>(output_at(end) - first_output, 1, outputs - first_output);
  }

  // The pixels that `source` touches, once the image is shrunken.
  int64_t first(int shrink) const { return source.begin / shrink; }
  int64_t count(int shrink) const {
    return std::ceil((source.begin + source.length) / shrink) - first(shrink);
  }

  Filter MakeFilter(Interpolation interpolation, int shrink, bool is_reversed) const {
    const Span span{source.begin / shrink - first(shrink), source.length / shrink};
    return Filter::Create(interpolation, span, count(shrink), output_count, is_reversed);
  }

  Span source;
  int64_t first_output, output_count;
};

// Shrinking in the DCT filters more coarsely than the resize does, so enough must be left for the
// resize. At these limits, the mean difference from Pillow was 0.2 to 0.7 levels on 13 photographs.
int MaxShrink(const ImageSpec& spec, const Axis& rows, const Axis& columns) {
  constexpr int64_t kFewestOutputs =
      8;  // With fewer, pixels from beyond the crop's edge would show.
  if (spec.interpolation == Interpolation::kNearest ||
      std::min(rows.output_count, columns.output_count) < kFewestOutputs)
    return 1;
  const double factor = std::min(rows.source.length / rows.output_count,
                                 columns.source.length / columns.output_count);
  return factor >= 24 ? 8 : factor >= 12 ? 4 : factor >= 4 ? 2 : 1;
}

void Narrow(Window window, Pixels* pixels) {
  pixels->first = pixels->row(window.top - pixels->window.top) +
                  (window.left - pixels->window.left) * pixels->pixel_bytes();
  pixels->window = window;
}

bool HasAlpha(int channels) { return channels % 2 == 0; }

// As Pillow's `convert` does: alpha is dropped or opaque, and grey has the weights of ITU-R 601.
template <typename In, typename Out>
Pixels Converted(const Pixels& from, int channels, bool premultiplies) {
  constexpr uint32_t kOpaque = std::numeric_limits<Out>::max();
  const uint32_t widening = from.has_indices ? 1 : kOpaque / std::numeric_limits<In>::max();
  const int had = from.channels;
  Pixels to = Pixels::Allocate(from.window, channels, sizeof(Out));
  Out* out = reinterpret_cast<Out*>(to.first);
  for (int64_t y = 0; y < from.window.height; ++y) {
    const In* in = reinterpret_cast<const In*>(from.row(y));
    for (int64_t x = from.window.width; x > 0; --x, in += had) {
      uint32_t colour[3] = {in[0], in[had >= 3 ? 1 : 0], in[had >= 3 ? 2 : 0]};
      if (channels < 3)
        colour[0] = (colour[0] * 19595 + colour[1] * 38470 + colour[2] * 7471 + 0x8000) >> 16;
      const uint32_t alpha = HasAlpha(had) ? in[had - 1] * widening : kOpaque;
      for (int c = 0; c < (channels < 3 ? 1 : 3); ++c) {
        const uint32_t value = colour[c] * widening;
        *out++ = premultiplies ? (value * alpha + kOpaque / 2) / kOpaque : value;
      }
      if (HasAlpha(channels)) *out++ = alpha;
    }
  }
  return to;
}

}  // namespace

Status RenderImage(const ImageSpec& spec, const View& view, Size size, ImageReader& reader,
                   char* out, Instructions instructions) {
  const Size stored = reader.header().size;
  const Axis rows(view.rows, stored.height, size.height),
      columns(view.columns, stored.width, size.width);
  const auto window = [&](int shrink) {
    return Window{rows.first(shrink), columns.first(shrink), rows.count(shrink),
                  columns.count(shrink)};
  };
  const bool is_wide = spec.dtype == DType::kUint16;
  const bool is_mask = spec.channels == 1 && spec.interpolation == Interpolation::kNearest;
  Pixels pixels;
  DATAOPS_RETURN_IF_ERROR(
      reader.Read({window(1), MaxShrink(spec, rows, columns), is_wide, is_mask}, &pixels));
  const int shrink = pixels.shrink;
  Narrow(window(shrink), &pixels);

  const Filter down = rows.MakeFilter(spec.interpolation, shrink, /*is_reversed=*/false);
  const Filter across = columns.MakeFilter(spec.interpolation, shrink, view.is_flipped);
  // Otherwise the colour of a transparent pixel would tint its neighbours.
  const bool premultiplies =
      HasAlpha(pixels.channels) && HasAlpha(spec.channels) && (down.taps > 1 || across.taps > 1);
  if (pixels.channels != spec.channels || pixels.sample_bytes != 1 + is_wide || premultiplies) {
    const auto convert = !is_wide                   ? Converted<uint8_t, uint8_t>
                         : pixels.sample_bytes == 1 ? Converted<uint8_t, uint16_t>
                                                    : Converted<uint16_t, uint16_t>;
    pixels = convert(pixels, spec.channels, premultiplies);
  }

  Window content{rows.first_output, columns.first_output, rows.output_count, columns.output_count};
  if (view.is_flipped) content.left = size.width - content.left - content.width;
  if (down.is_identity && across.is_identity && Size{content.height, content.width} == size &&
      (spec.dtype == DType::kUint8 || is_wide) && (!spec.channels_first || spec.channels == 1)) {
    const size_t row_bytes = size.width * pixels.pixel_bytes();
    for (int64_t y = 0; y < size.height; ++y)
      std::memcpy(out + y * row_bytes, pixels.row(y), row_bytes);
  } else {
    Resample({spec, pixels, down, across, size, content, premultiplies}, out, instructions);
  }
  return {};
}

}  // namespace dataops::decode
