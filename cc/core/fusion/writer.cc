#include "cc/core/fusion/writer.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace dataops::fusion {
namespace {

constexpr int64_t kCacheLine = 64;

template <size_t kWidth>
void CopyStrided(const char* from, int64_t from_stride, char* to, int64_t to_stride,
                 int64_t count) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * to_stride, from + i * from_stride, kWidth);
}

// Drops axes of size 1, and joins neighbours along which all views advance evenly.
Shape Coalesce(const Shape& box, std::vector<View>* views) {
  Shape joined;
  for (int axis = 0; axis < box.rank; ++axis) {
    if (box[axis] == 1) continue;
    const auto continues = [&](const View& view) {
      return view.strides[joined.rank - 1] == view.strides[axis] * box[axis];
    };
    if (joined.rank == 0 || !std::all_of(views->begin(), views->end(), continues))
      joined.dims[joined.rank++] = 1;
    joined.dims[joined.rank - 1] *= box[axis];
    for (View& view : *views) view.strides[joined.rank - 1] = view.strides[axis];
  }
  return joined;
}

}  // namespace

Status Writer::Write(const Value& value, char* out) {
  if (value.pieces.empty()) return {};
  const int64_t size = value.shape.rank > 0 ? value.shape[0] : 1;
  const int64_t bytes = value.shape.elements() / size * value.width();
  // Pieces may interleave, as stacked channels do. So all are written to a part that stays cached.
  constexpr int64_t kPartBytes = 32 << 10;
  const int64_t part = value.pieces.size() > 1 ? std::max<int64_t>(kPartBytes / bytes, 1) : size;
  for (int64_t begin = 0; begin < size; begin += part)
    DATAOPS_RETURN_IF_ERROR(Write(value, begin, std::min(size, begin + part), out + begin * bytes));
  return {};
}

Status Writer::Write(const Value& value, int64_t begin, int64_t end, char* out) {
  const Dims strides = value.shape.Strides(value.width());
  for (const Piece& piece : value.pieces) {
    Shape box{value.shape.rank, piece.size};
    int64_t offset = 0, skipped = 0;
    if (box.rank > 0) {
      const int64_t first = std::max(begin, piece.start[0]);
      box.dims[0] = std::min(end, piece.start[0] + piece.size[0]) - first;
      if (box[0] <= 0) continue;
      skipped = first - piece.start[0];
      offset = (first - begin) * strides[0];
    }
    for (int axis = 1; axis < box.rank; ++axis) offset += piece.start[axis] * strides[axis];
    views_ = piece.views;
    for (View& view : views_) view.data += skipped * view.strides[0];
    views_.push_back({out + offset, strides, value.width()});
    if (!WriteBox(piece.steps, box))
      return Status(Code::kUnimplemented, "a float is out of the range of an integer type");
  }
  return {};
}

void Writer::Forget() {
  for (const std::unique_ptr<Buffer>& buffer : buffers_) {
    if (buffer) buffer->copy_of.data = nullptr;
  }
}

bool Writer::WriteBox(const std::vector<Step>& steps, Shape box) {
  box = Coalesce(box, &views_);
  const int across = box.rank - 1, down = box.rank - 2;
  const auto of = [](const Dims& dims, int axis, int64_t none) {
    return axis < 0 ? none : dims[axis];
  };
  planes_.clear();
  for (const View& view : views_) {
    planes_.push_back(
        {nullptr, of(view.strides, down, 0), of(view.strides, across, view.width), view.width});
  }
  const int64_t all_lines = of(box.dims, down, 1), full_length = of(box.dims, across, 1);
  // A transpose goes by squares, so that it uses the whole of each cache line that it reads.
  const bool transposes = down >= 0 && std::abs(planes_[0].across) >= kCacheLine;
  const int64_t length = std::min<int64_t>(full_length, transposes ? 32 : Buffer::kNumbers);
  const int64_t lines = Buffer::kNumbers / length;
  for (int64_t plane = 0, planes = box.elements() / (all_lines * full_length); plane < planes;
       ++plane) {
    Dims index = {};
    for (int64_t axis = down - 1, rest = plane; axis >= 0; rest /= box[axis--])
      index[axis] = rest % box[axis];
    for (int64_t y = 0; y < all_lines; y += lines) {
      for (int64_t x = 0; x < full_length; x += length) {
        for (size_t i = 0; i < views_.size(); ++i) {
          int64_t offset = y * planes_[i].down + x * planes_[i].across;
          for (int axis = 0; axis < down; ++axis) offset += index[axis] * views_[i].strides[axis];
          planes_[i].data = views_[i].data + offset;
        }
        if (!WriteChunk(steps, std::min(lines, all_lines - y), std::min(length, full_length - x)))
          return false;
      }
    }
  }
  return true;
}

bool Writer::WriteChunk(const std::vector<Step>& steps, int64_t lines, int64_t length) {
  const Plane& to = planes_.back();
  if (steps.empty() && (planes_[0].across != 0 || planes_[0].down != 0)) {
    CopyPlane(planes_[0], to, lines, length);
    return true;
  }
  const bool is_in_order = to.across == to.width && (lines == 1 || to.down == length * to.width);
  size_t view = 0;
  const char* result = Fetch(view++, lines, length);
  for (size_t s = 0; s < steps.size(); ++s) {
    const char* inputs[3];
    for (size_t i = 0; i < steps[s].loop.arity; ++i)
      inputs[i] = i == steps[s].place ? result : Fetch(view++, lines, length);
    const bool is_direct = is_in_order && s + 1 == steps.size();
    char* const out = is_direct ? const_cast<char*>(to.data) : BufferAt(s % 2).bytes;
    if (!steps[s].loop.function(inputs, lines * length, out)) return false;
    result = out;
  }
  if (result != to.data)
    CopyPlane({result, length * to.width, to.width, to.width}, to, lines, length);
  return true;
}

const char* Writer::Fetch(size_t view, int64_t lines, int64_t length) {
  const Plane& from = planes_[view];
  const int64_t width = from.width;
  if (from.across == width && (lines == 1 || from.down == length * width)) return from.data;
  Buffer& buffer = BufferAt(2 + view);
  const Plane& held = buffer.copy_of;
  if (held.down == from.down && held.across == from.across && held.width == width &&
      lines * length <= buffer.lines * buffer.length) {
    // A single number is known by its value, so that its copies serve the next record too.
    const bool is_single = from.down == 0 && from.across == 0;
    if (is_single ? std::memcmp(buffer.bytes, from.data, width) == 0
                  : held.data == from.data && length == buffer.length)
      return buffer.bytes;
  }
  CopyPlane(from, {buffer.bytes, length * width, width, width}, lines, length);
  buffer.copy_of = from;
  buffer.lines = lines;
  buffer.length = length;
  return buffer.bytes;
}

Writer::Buffer& Writer::BufferAt(size_t index) {
  if (index >= buffers_.size()) buffers_.resize(index + 1);
  // Not make_unique, which would clear the bytes.
  if (!buffers_[index]) buffers_[index].reset(new Buffer);
  return *buffers_[index];
}

void Writer::CopyPlane(const Plane& source, const Plane& target, int64_t lines, int64_t length) {
  Plane from = source, to = target;
  const int64_t width = from.width;
  const bool has_runs = from.across == width && to.across == width && length * width >= 16;
  if (!has_runs && lines > length) {  // The longer loop goes inside.
    std::swap(lines, length);
    std::swap(from.down, from.across);
    std::swap(to.down, to.across);
  }
  const auto copy = width == 1   ? CopyStrided<1>
                    : width == 2 ? CopyStrided<2>
                    : width == 4 ? CopyStrided<4>
                                 : CopyStrided<8>;
  for (int64_t y = 0; y < lines; ++y) {
    const char* const in = from.data + y * from.down;
    char* const out = const_cast<char*>(to.data) + y * to.down;
    if (has_runs) {
      std::memcpy(out, in, length * width);
    } else {
      copy(in, from.across, out, to.across, length);
    }
  }
}

}  // namespace dataops::fusion
