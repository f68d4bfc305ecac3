#include "cc/core/load/piece_order.h"

#include <algorithm>

#include "cc/core/base/random.h"
#include "cc/core/load/permutation.h"

namespace dataops {

namespace {

constexpr uint64_t kSmallestWindow = 4096;
constexpr uint64_t kLargestPiece = 4 << 20;
constexpr uint64_t kZones = 64, kMostZones = 4096;

// 2, 4 or 8 shards then begin where windows do, and no window is read twice.
uint64_t RoundedUp(uint64_t windows) {
  return windows <= 2 ? windows : windows <= 4 ? 4 : DivideUp(windows, 8) * 8;
}

// 0 within a factor of two of the mean, and one more or less for each further factor of four.
int KindOf(uint64_t record_bytes, uint64_t mean) {
  int kind = 0;
  for (; record_bytes > 2 * mean; record_bytes /= 4) ++kind;
  for (; kind <= 0 && record_bytes > 0 && 2 * record_bytes < mean; record_bytes *= 4) --kind;
  return kind;
}

}  // namespace

PieceOrder::PieceOrder(const Selection& records, uint64_t window_bytes, size_t sources)
    : size_(records.size()) {
  const uint64_t bytes = std::max<uint64_t>(records.bytes(), 1);
  windows_ = RoundedUp(DivideUp(bytes, std::max(window_bytes / sources, kSmallestWindow)));
  windows_ = std::max<uint64_t>(std::min(windows_, size_), 1);
  for (const Selection::Portion& portion : records.portions()) {
    Kind& kind = kinds_[KindOf(portion.bytes / portion.numbers.size(), bytes / size_)];
    kind.numbers.Append(portion.numbers);
    kind.bytes = std::min(kind.bytes + portion.bytes, bytes);
  }
  const uint64_t fewest_zones = std::clamp<uint64_t>(4 * kZones / sources, 8, kZones);
  const uint64_t zones = std::clamp(bytes / windows_ / kLargestPiece, fewest_zones, kMostZones);
  for (auto& [_, kind] : kinds_) {
    // Small records may be most of the records, and deserve their pieces too.
    const uint64_t deserved =
        std::max(Scale(zones, kind.bytes, bytes), Scale(zones, kind.numbers.size(), size_));
    kind.zones = std::min(std::max<uint64_t>(deserved, 1), kind.numbers.size() / windows_);
    leftovers_ += kind.numbers.size() % windows_;
  }
}

uint64_t PieceOrder::WindowAt(uint64_t place) const {
  return (__uint128_t{place + 1} * windows_ - 1) / size_;
}

Range PieceOrder::PlacesOf(uint64_t window) const {
  return {Scale(size_, window, windows_), Scale(size_, window + 1, windows_)};
}

std::vector<Range> PieceOrder::PiecesOf(uint64_t window, uint64_t key) const {
  if (windows_ == 1) return {{0, size_}};
  Random random(key);
  std::vector<uint64_t> leftovers;
  for (uint64_t i = Scale(leftovers_, window, windows_);
       i < Scale(leftovers_, window + 1, windows_); ++i)
    leftovers.push_back(i);
  Permutation(leftovers_, random.Next()).Apply(&leftovers);

  std::vector<Range> pieces;
  uint64_t leftovers_before = 0;
  for (const auto& [_, kind] : kinds_) {
    const Line& line = kind.numbers;
    const uint64_t size = line.size(), each = size / windows_, rotation = random.Below(size);
    const auto take = [&](uint64_t begin, uint64_t count) {
      const auto add = [&](Range piece) { pieces.push_back(piece); };
      begin = (begin + rotation) % size;
      const uint64_t end = std::min(begin + count, size);
      line.Visit({begin, end}, add);
      line.Visit({0, begin + count - end}, add);
    };
    for (uint64_t zone = 0; zone < kind.zones; ++zone) {
      const uint64_t before = Scale(each, zone, kind.zones);
      const uint64_t count = Scale(each, zone + 1, kind.zones) - before;
      std::vector<uint64_t> piece = {window};
      Permutation(windows_, random.Next()).Apply(&piece);
      take(before * windows_ + piece[0] * count, count);
    }
    for (const uint64_t leftover : leftovers) {
      const uint64_t own = leftover - leftovers_before;
      if (own < size % windows_) take(each * windows_ + own, 1);
    }
    leftovers_before += size % windows_;
  }
  std::sort(pieces.begin(), pieces.end(), [](Range a, Range b) { return a.begin < b.begin; });
  return pieces;
}

}  // namespace dataops
