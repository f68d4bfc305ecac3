#include "cc/core/write/framed_run.h"

#include <algorithm>

namespace dataops {

void FramedRun::Add(std::string_view record) {
  const size_t size = record.size() + kFramingBytes;
  if (size > room_) {
    const auto block = std::make_shared<Block>(std::max(size, kUsualBytes + kUsualBytes / 4));
    pieces_.push_back({block, {block->data(), 0}});
    room_ = block->capacity();
  }
  sizes_.push_back(size);
  BlockPiece& piece = pieces_.back();
  char* at = piece.memory->data() + piece.bytes.size();
  FrameRecord(record, [&](const void* bytes, size_t count) {
    at = std::copy_n(static_cast<const char*>(bytes), count, at);
  });
  piece.bytes = {piece.bytes.data(), piece.bytes.size() + size};
  room_ -= size;
  bytes_ += size;
}

}  // namespace dataops
