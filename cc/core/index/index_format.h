// Writes and reads an index, which says where each slot of one data file lies. A slot is one intact
// record or one damaged range. IndexFiles and FileWriter make an index with IndexWriter, and a
// Catalog reads it through Index. docs/index-format.md describes the bytes.
//
// Slots are stored in pages of 256, as their excess over the shortest. Slots of 20, 23 and 20 bytes
// have the step 20 and end 0, 3 and 3 bytes after 20, 40 and 60, which takes one byte for each.
#ifndef CC_CORE_INDEX_INDEX_FORMAT_H_
#define CC_CORE_INDEX_INDEX_FORMAT_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "cc/core/format/compression.h"
#include "cc/core/index/piece_cache.h"
#include "cc/core/index/point_table.h"
#include "cc/core/io/file.h"
#include "cc/core/io/fingerprint.h"

namespace dataops {

// What an index's header says about its data file.
struct FileSummary {
  // Graphs and pickles store a summary as these numbers, in the order of the members.
  using Row = std::array<int64_t, 6>;

  Fingerprint fingerprint;
  Compression compression = Compression::kNone;
  uint64_t slots = 0;
  uint64_t damaged = 0;       // How many of the slots.
  uint64_t stream_bytes = 0;  // Uncompressed.

  Row ToRow() const;
  static Status FromRow(const int64_t* row, FileSummary* summary);
};

struct IndexHeader {
  FileSummary summary;
  uint64_t scan_hash = 0;   // With damage: a hash of the file's change_hash and max_record_bytes.
  bool has_points = false;  // Whether it lists restart points, even if none.

  bool lacks_points() const { return summary.compression != Compression::kNone && !has_points; }
};

// Like all reads of an index, it fails with kDataLoss if that is truncated, corrupt or no index.
Status ReadIndexHeader(const File& index, IndexHeader* header);

// Where a slot lies in the uncompressed stream.
struct Extent {
  uint64_t begin = 0;
  uint64_t end = 0;
  bool damaged = false;
};

class IndexWriter {
 public:
  static constexpr size_t kPageSlots = 256;

  IndexWriter();

  // Adds the slot that follows the previous one and ends at `end`.
  void Add(uint64_t end, bool damaged) {
    ends_[filled_++] = 2 * end + damaged;
    if (filled_ == kPageSlots) EndPage();
  }
  // Points come in order, and independently of the slots. One that is too close to the previous one
  // is left out.
  void AddPoint(RestartPoint point);
  std::string Finish(const Fingerprint& fingerprint, Compression compression,
                     uint64_t scan_hash) &&;

 private:
  void EndPage();
  void AppendPoints();

  FileSummary summary_;  // Of the finished pages.
  std::string bytes_;
  std::string table_;
  std::array<uint64_t, kPageSlots> ends_;  // Doubled, plus one if damaged.
  size_t filled_ = 0;
  std::vector<RestartPoint> points_;
};

// Thread-safe. It holds the header and the tables. Pages are read and checked when they are needed,
// a *piece* of 128 at a time, and stay in memory until the PieceCache evicts them.
class Index : public std::enable_shared_from_this<Index> {
 public:
  using Opener = std::function<Status(FileRef*)>;
  static constexpr uint64_t kPiecePages = 128;

  // Reads no page. `reopen` gives `stored` again for each later read.
  static Status Load(const File& stored, Opener reopen, std::shared_ptr<const Index>* index);

  ~Index();

  const IndexHeader& header() const { return header_; }
  // Whether both were loaded from one stored file, which was not written again in between.
  bool HasSameSource(const Index& other) const { return metadata_hash_ == other.metadata_hash_; }

  bool is_remote() const { return is_remote_; }
  uint64_t page_bytes() const { return page_offsets_.back() - page_offsets_.front(); }
  uint64_t table_bytes() const { return table_bytes_; }  // The memory that cannot be evicted.

  // Every slot must be below the summary's count. Ascending slots share reads. It blocks unless
  // their pieces are in memory.
  Status Locate(const uint64_t* slots, size_t count, Extent* extents) const;
  // Starts to read the pieces that Locate would wait for, and adds those reads to `loads`. Their
  // pieces stay in memory while they are held. Errors are left for Locate to find.
  void Prefetch(const uint64_t* slots, size_t count, std::vector<OperationRef>* loads) const;
  // Both read and check all pages of `stored`, and the first keeps them.
  Status LoadPages(const File& stored) const;
  Status CheckPages(const File& stored) const;

  const PointTable& points() const { return points_; }
  // The first point after `stream_offset`, without its window. The end of the file counts as one.
  RestartPoint PointAfter(uint64_t stream_offset) const;
  // One of the entries of points(), with its window. It blocks if there is one.
  Status ReadPoint(const PointTable::Entry& entry, RestartPoint* point) const;
  Status CheckWindows() const;

 private:
  struct Piece {
    std::weak_ptr<const IndexPiece> loaded;
    std::weak_ptr<Operation> loading;
  };

  Status Reopen(FileRef* file) const;
  size_t SlotsIn(uint64_t page) const;
  Status CheckPage(uint64_t page, const char* bytes) const;
  uint64_t OffsetOf(uint64_t piece) const;  // Also for the one after the last.
  IndexPieceRef InMemory(uint64_t piece) const;
  bool IsWorthLoading(uint64_t piece, size_t wanted_slots) const;
  Status ReadPieces(const File& stored, uint64_t begin, uint64_t end, std::string* bytes) const;
  Status LoadPieces(const File& stored, uint64_t begin, uint64_t end,
                    std::vector<IndexPieceRef>* loaded) const;
  Status LocateInPiece(const uint64_t* slots, size_t count, FileRef* file, Extent* extents) const;

  Opener open_;
  uint64_t metadata_hash_ = 0;  // Of the stored file, when it was loaded.
  uint64_t stored_bytes_ = 0;
  // The latest metadata hash with which its header was unchanged.
  mutable std::atomic<uint64_t> checked_hash_ = 0;
  bool is_remote_ = false;
  uint64_t table_bytes_ = 0;
  IndexHeader header_;
  PointTable points_;
  std::vector<uint64_t> page_offsets_;  // Where each page starts, then where the last one ends.
  mutable std::atomic<uint32_t> sparse_misses_ = 0;
  mutable std::mutex mutex_;  // Guards the elements of `pieces_`.
  mutable std::vector<Piece> pieces_;
};

}  // namespace dataops

#endif  // CC_CORE_INDEX_INDEX_FORMAT_H_
