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

// The unpacked size of the block of `packed` bytes that begins with `start`, if it can have it:
// Snappy adds a sixth at most, and three bytes copy 64 at most.
std::optional<size_t> UnpackedSize(uint64_t packed, std::string_view start) {
  size_t size = 0;
  const bool fits = snappy::GetUncompressedLength(start.data(), start.size(), &size) &&
                    packed <= snappy::MaxCompressedLength(size) && size <= 22 * packed;
  return fits ? std::optional(size) : std::nullopt;
}

class SnappyDecoder final : public Decoder {
 public:
  SnappyDecoder(bool has_groups, uint64_t longest_block)
      : has_groups_(has_groups), longest_block_(longest_block) {}

  void StartMember() override {
    Expect(has_groups_ ? Stage::kGroupSize : Stage::kBlockSize, kSizeBytes);
    group_left_ = 0;
    ready_ = {};
  }

  Progress Decode(std::string_view in, char* out, size_t room) override {
    Progress progress;
    if (stage_ == Stage::kUnpacked) {
      ready_.remove_prefix(progress.produced = ready_.copy(out, room));
      if (!ready_.empty()) return progress;
      progress.member_ended = group_left_ == 0;
      Expect(Stage::kBlockSize, kSizeBytes);
    } else {
      // Only bytes that really arrive take memory.
      in = in.substr(0, wanted_ - field_.size());
      field_ += in;
      progress.consumed = in.size();
      if (field_.size() < wanted_) return progress;
      progress.complaint = TakeField();
    }
    progress.paused = true;
    return progress;
  }

  size_t held() const override { return field_.capacity() + (block_ ? block_->capacity() : 0); }

 private:
  enum class Stage { kGroupSize, kBlockSize, kBlockStart, kBlock, kUnpacked };

  void Expect(Stage stage, size_t bytes) {
    stage_ = stage;
    wanted_ = bytes;
    field_.clear();
  }

  // These return a complaint, or null.
  const char* TakeField() {
    switch (stage_) {
      case Stage::kGroupSize:
        group_left_ = SizeAt(field_);
        Expect(Stage::kBlockSize, kSizeBytes);
        return group_left_ == 0 ? "invalid block size" : nullptr;
      case Stage::kBlockSize:
        packed_ = SizeAt(field_);
        Expect(Stage::kBlockStart, std::min(packed_, kLongestVarint));
        return nullptr;
      case Stage::kBlockStart:
        return StartBlock();
      default:
        return Unpack();
    }
  }

  const char* StartBlock() {
    const std::optional<size_t> size = UnpackedSize(packed_, field_);
    if (!size || (has_groups_ && *size > group_left_)) return "invalid block size";
    if (*size > longest_block_) return "or a block is above both 64 MiB and max_record_bytes";
    unpacked_ = *size;
    stage_ = Stage::kBlock;
    wanted_ = packed_;
    return nullptr;
  }

  const char* Unpack() {
    if (!block_ || block_->capacity() < unpacked_) block_.emplace(unpacked_);
    if (!snappy::RawUncompress(field_.data(), field_.size(), block_->data()))
      return "invalid compressed data";
    ready_ = {block_->data(), unpacked_};
    if (has_groups_) group_left_ -= unpacked_;
    stage_ = Stage::kUnpacked;
    return nullptr;
  }

  const bool has_groups_;
  const uint64_t longest_block_;
  Stage stage_ = Stage::kBlockSize;
  std::string field_;  // What has arrived of the wanted_ bytes of this stage.
  size_t wanted_ = 0;
  size_t packed_ = 0;
  size_t unpacked_ = 0;
  uint64_t group_left_ = 0;
  std::optional<Block> block_;
  std::string_view ready_;  // In block_.
};

}  // namespace

bool StartsSnappyMember(Compression framing, std::string_view bytes, uint64_t longest) {
  const size_t block = framing == Compression::kHadoopSnappy ? kSizeBytes : 0;
  if (bytes.size() <= block + kSizeBytes) return false;
  const std::string_view start = bytes.substr(block + kSizeBytes);
  const uint64_t size = UnpackedSize(SizeAt(bytes.substr(block)), start).value_or(0);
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
