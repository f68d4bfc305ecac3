// Keeps pieces of indexes in memory, for all readers of the process, and evicts the least recently
// used. Only Index calls it. Thread-safe.
//
// With room for 8 pieces, the ninth evicts the two that were used longest ago. Making more room
// than is needed spares most calls the sorting, and lets a use be noted without a lock.
#ifndef CC_CORE_INDEX_PIECE_CACHE_H_
#define CC_CORE_INDEX_PIECE_CACHE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_set>

namespace dataops {

// Some consecutive pages of an index, whose CRCs have been checked.
struct IndexPiece {
  std::string bytes;
  mutable std::atomic<uint64_t> last_used = 0;
};

using IndexPieceRef = std::shared_ptr<const IndexPiece>;

class PieceCache {
 public:
  static PieceCache& OfProcess();

  // Whether it could keep `bytes` more, and evict nothing.
  bool HasRoomFor(uint64_t bytes) const { return piece_bytes_ + bytes <= limit(); }
  void Keep(const IndexPieceRef& piece, bool is_remote);
  void NoteUse(const IndexPiece& piece) const;
  void Forget(const IndexPieceRef& piece);
  // The tables of loaded indexes share the budget, and take up to half of it from the pieces.
  void CountTables(int64_t change) { table_bytes_ += change; }

  std::mutex mutex;  // For Inherited.

 private:
  uint64_t limit() const;

  std::unordered_set<IndexPieceRef> pieces_;
  std::atomic<uint64_t> piece_bytes_ = 0, table_bytes_ = 0;
  std::atomic<uint64_t> clock_ = 0;  // Each new piece advances it.
};

}  // namespace dataops

#endif  // CC_CORE_INDEX_PIECE_CACHE_H_
