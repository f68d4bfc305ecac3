#include "cc/core/format/snappy_decoder.h"

#include <snappy.h>

#include <algorithm>
#include <optional>
#include <string>

#include "cc/core/base/block.h"
#include "cc/core/base/bytes.h"

namespace dataops {

namespace {

constexpr size_t kSizeBytes = 4, kLongestVarint = 5;

uint64_t SizeAt(std::string_view bytes) { return __builtin_bswap32(Load<uint32_t>(bytes.data())); }

// The uncompressed size of the block of `compressed` bytes that begins with `start`, if it can have
// it: Snappy adds a sixth at most, and three bytes copy 64 at most.
std::optional<size_t> UncompressedSize(uint64_t compressed, std::string_view start) {
  size_t size = 0;
  const bool fits = snappy::GetUncompressedLength(start.data(), start.size(), &size) &&
                    compressed <= snappy::MaxCompressedLength(size) && size <= 22 * compressed;
  return fits ? std::optional(size) : std::nullopt;
}

class SnappyDecoder final : public Decoder {
 public:
  SnappyDecoder(bool has_groups, uint64_t longest_block)
      : has_groups_(has_groups), longest_block_(longest_block) {}

  void StartMember() override {
    Expect(has_groups_ ? State::kGroupSize : State::kBlockSize, kSizeBytes);
    group_left_ = 0;
    ready_ = {};
  }

  Progress Decode(std::string_view in, char* out, size_t room) override {
    Progress progress;
    if (state_ == State::kDecompressed) {
      ready_.remove_prefix(progress.produced = ready_.copy(out, room));
      if (!ready_.empty()) return progress;
      progress.member_ended = group_left_ == 0;
      Expect(State::kBlockSize, kSizeBytes);
    } else {
      // Only bytes that really arrive take memory.
      in = in.substr(0, wanted_ - field_.size());
      field_ += in;
      progress.consumed = in.size();
      if (field_.size() < wanted_) return progress;
      progress.error = TakeField();
    }
    progress.paused = true;
    return progress;
  }

  size_t held() const override { return field_.capacity() + (block_ ? block_->capacity() : 0); }

 private:
  enum class State { kGroupSize, kBlockSize, kBlockStart, kBlock, kDecompressed };

  void Expect(State state, size_t bytes) {
    state_ = state;
    wanted_ = bytes;
    field_.clear();
  }

  // These return a error, or null.
  const char* TakeField() {
    switch (state_) {
      case State::kGroupSize:
        group_left_ = SizeAt(field_);
        Expect(State::kBlockSize, kSizeBytes);
        return group_left_ == 0 ? "invalid block size" : nullptr;
      case State::kBlockSize:
        compressed_ = SizeAt(field_);
        Expect(State::kBlockStart, std::min(compressed_, kLongestVarint));
        return nullptr;
      case State::kBlockStart:
        return StartBlock();
      default:
        return Decompress();
    }
  }

  const char* StartBlock() {
    const std::optional<size_t> size = UncompressedSize(compressed_, field_);
    if (!size || (has_groups_ && *size > group_left_)) return "invalid block size";
    if (*size > longest_block_) return "or a block is above both 64 MiB and max_record_bytes";
    uncompressed_ = *size;
    state_ = State::kBlock;
    wanted_ = compressed_;
    return nullptr;
  }

  const char* Decompress() {
    if (!block_ || block_->capacity() < uncompressed_) block_.emplace(uncompressed_);
    if (!snappy::RawUncompress(field_.data(), field_.size(), block_->data()))
      return "invalid compressed data";
    ready_ = {block_->data(), uncompressed_};
    if (has_groups_) group_left_ -= uncompressed_;
    state_ = State::kDecompressed;
    return nullptr;
  }

  const bool has_groups_;
  const uint64_t longest_block_;
  State state_ = State::kBlockSize;
  std::string field_;  // What has arrived of the wanted_ bytes of this state.
  size_t wanted_ = 0;
  size_t compressed_ = 0;
  size_t uncompressed_ = 0;
  uint64_t group_left_ = 0;
  std::optional<Block> block_;
  std::string_view ready_;  // In block_.
};

}  // namespace

bool StartsSnappyMember(Compression framing, std::string_view bytes, uint64_t longest) {
  const size_t block = framing == Compression::kHadoopSnappy ? kSizeBytes : 0;
  if (bytes.size() <= block + kSizeBytes) return false;
  const std::string_view start = bytes.substr(block + kSizeBytes);
  const uint64_t size = UncompressedSize(SizeAt(bytes.substr(block)), start).value_or(0);
  if (size == 0 || size > longest) return false;
  const auto first_tag =
      std::find_if(start.begin(), start.end(), [](uint8_t b) { return b < 0x80; }) + 1;
  if (first_tag == start.end() || (*first_tag & 3) != 0) return false;  // A literal comes first.
  // A group has several blocks only if one of the size of the writer's buffer was too small.
  constexpr uint64_t kSmallestFullBlock = 32 << 10;
  return block == 0 || size == SizeAt(bytes) ||
         (size >= kSmallestFullBlock && size < SizeAt(bytes) &&
          SizeAt(bytes) <= kLongestUsualSnappyBlock);
}

std::unique_ptr<Decoder> MakeSnappyDecoder(Compression framing, uint64_t max_record_bytes) {
  // TensorFlow makes one block of a long record.
  return std::make_unique<SnappyDecoder>(framing == Compression::kHadoopSnappy,
                                         std::max(kLongestUsualSnappyBlock, max_record_bytes));
}

}  // namespace dataops
