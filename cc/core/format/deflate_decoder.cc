#include "cc/core/format/deflate_decoder.h"

#include <algorithm>
#include <string>

#include "cc/core/base/bytes.h"
#include "cc/core/format/inflater.h"

namespace dataops {

namespace {

// It checks the trailer itself, since no library can for a member that it has not seen begin.
class DeflateDecoder final : public Decoder {
 public:
  DeflateDecoder(bool gzip, bool keeps_window)
      : gzip_(gzip), keeps_window_(keeps_window), inflater_(gzip) {}

  void StartMember() override {
    inflater_.StartHeader();
    Start(State::kHeader, {0, 0, true, false, 0, gzip_ ? 0u : 1u});
  }

  void StartAt(const RestartPoint& point) override {
    point.starts_member ? StartMember() : Start(State::kBeforeBlock, point);
  }

  Progress Decode(std::string_view in, char* out, size_t room) override {
    switch (state_) {
      case State::kHeader:
        return ReadHeader(in);
      case State::kBeforeBlock:
        return StartBlocks(in);
      case State::kBlocks:
        return ReadBlocks(in, out, room);
      default:
        return ReadTrailer(in);
    }
  }

  size_t held() const override { return 4 * RestartPoint::kWindowBytes; }

  void FindPoint() override { finds_point_ = true; }

  void Describe(RestartPoint* point) const override {
    point->starts_member = false;
    point->skipped_bits = skipped_bits_;
    point->checksum = checksum_;
    point->member_bytes = member_bytes_;
    point->window = CompressWindow(window_);
  }

  bool Contradicts(const RestartPoint& point) const override {
    return !point.starts_member && point.member_bytes == member_bytes_ &&
           point.checksum != checksum_;
  }

 private:
  enum class State { kHeader, kBeforeBlock, kBlocks, kTrailer };

  void Start(State state, const RestartPoint& point) {
    state_ = state;
    finds_point_ = false;
    skipped_bits_ = point.skipped_bits;
    checksum_ = point.checksum;
    member_bytes_ = point.member_bytes;
    window_ = point.window.empty() ? "" : DecompressWindow(point.window);
    trailer_.clear();
  }

  static Progress ProgressOf(const Inflater::Step& step) {
    Progress progress{static_cast<ptrdiff_t>(step.consumed), step.produced};
    progress.paused = step.stop != Inflater::Stop::kNeedsMore;
    progress.error = step.error;
    return progress;
  }

  Progress ReadHeader(std::string_view in) {
    const Inflater::Step step = inflater_.ReadHeader(in);
    if (step.stop == Inflater::Stop::kAfterHeader) state_ = State::kBeforeBlock;
    return ProgressOf(step);
  }

  Progress StartBlocks(std::string_view in) {
    const bool shares_byte = skipped_bits_ > 0;
    if (shares_byte && in.empty()) return {};
    inflater_.StartBlocks(window_, shares_byte ? Load<uint8_t>(in.data()) >> skipped_bits_ : 0,
                          shares_byte ? 8 - skipped_bits_ : 0);
    state_ = State::kBlocks;
    return {shares_byte, 0, /*paused=*/true};
  }

  Progress ReadBlocks(std::string_view in, char* out, size_t room) {
    const Inflater::Step step = inflater_.ReadBlocks(in, out, room, finds_point_);
    if (step.produced > 0) checksum_ = inflater_.Extend(checksum_, out, step.produced);
    member_bytes_ += step.produced;
    if (keeps_window_) Remember({out, step.produced});
    Progress progress = ProgressOf(step);
    if (step.stop == Inflater::Stop::kAfterLastBlock) {
      progress.consumed -= step.unused_bits / 8;
      state_ = State::kTrailer;
    } else if (step.stop == Inflater::Stop::kBetweenBlocks) {
      // It restarts here as a later reader would, so the trailer's checksum tests the point too.
      progress.consumed -= (step.unused_bits + 7) / 8;
      progress.at_point = true;
      skipped_bits_ = -step.unused_bits % 8;
      finds_point_ = false;
      state_ = State::kBeforeBlock;
    }
    return progress;
  }

  void Remember(std::string_view bytes) {
    constexpr size_t kMost = RestartPoint::kWindowBytes;
    bytes.remove_prefix(bytes.size() - std::min(bytes.size(), kMost));
    window_.erase(0, window_.size() - std::min(window_.size(), kMost - bytes.size()));
    window_ += bytes;
  }

  Progress ReadTrailer(std::string_view in) {
    std::string expected;
    Append(&expected, gzip_ ? checksum_ : __builtin_bswap32(checksum_));
    if (gzip_) Append(&expected, member_bytes_);
    in = in.substr(0, expected.size() - trailer_.size());
    trailer_ += in;
    Progress progress{static_cast<ptrdiff_t>(in.size())};
    if (trailer_.size() < expected.size()) return progress;
    progress.member_ended = trailer_ == expected;
    if (!progress.member_ended) progress.error = kWrongChecksum;
    return progress;
  }

  const bool gzip_;
  const bool keeps_window_;
  Inflater inflater_;
  State state_ = State::kHeader;
  bool finds_point_ = false;
  uint8_t skipped_bits_ = 0;
  uint32_t checksum_ = 0;
  uint32_t member_bytes_ = 0;
  std::string window_;
  std::string trailer_;
};

}  // namespace

std::unique_ptr<Decoder> MakeDeflateDecoder(Compression compression, bool finds_points) {
  return std::make_unique<DeflateDecoder>(compression == Compression::kGzip, finds_points);
}

}  // namespace dataops
