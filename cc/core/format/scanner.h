// Splits a file's bytes into records, checks their CRCs, and resynchronises after damage. ReadAhead
// runs Scanners for every sequential read, and a Gatherer runs one to explain damage.
//
// Take records of 100 bytes at 0, 100 and 200. If the second has a bad payload, its length still
// leads to 200. If it has a bad header, each offset from 101 on is tried until both CRCs hold, at
// 200. Either way the slots are a record, the damage [100, 200) and a record.
#ifndef CC_CORE_FORMAT_SCANNER_H_
#define CC_CORE_FORMAT_SCANNER_H_

#include <functional>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "cc/core/format/damage.h"
#include "cc/core/format/framing.h"
#include "cc/core/format/other_formats.h"
#include "cc/core/format/scan_buffer.h"

namespace dataops {

// The slots that start in [begin, limit) of the uncompressed stream.
struct ScanRange {
  enum class Start {
    kSlot,        // `begin` is known to be the start of a slot.
    kUserOffset,  // The user says so; if it is not, errors blame the offset.
    kGuess,       // Start at the first header from `begin` on, and stop at anything irregular.
    kIndexed,     // An index says that a slot starts there. Stop at anything irregular too.
  };
  uint64_t begin = 0;
  uint64_t limit = std::numeric_limits<uint64_t>::max();
  Start start = Start::kSlot;
  RestartPointRef from = nullptr;  // Where to begin decompressing, if not at the start.
  RestartPointRef to = nullptr;    // With kIndexed: the last point at or before `limit`.

  bool is_speculative() const { return start == Start::kGuess || start == Start::kIndexed; }
};

// Consecutive slots that cover [begin, end): intact records, then at most one damaged range.
struct Chunk {
  BlockRef block;                         // Keeps `records` alive.
  std::vector<std::string_view> records;  // A NUL follows each.
  std::optional<Damage> damage;
  uint64_t begin = 0;
  uint64_t end = 0;
  std::vector<RestartPoint> points;  // If they were asked for: the new ones up to `end`.

  size_t slots() const { return records.size() + damage.has_value(); }
};

class Scanner {
 public:
  Scanner(FileRef file, ReadBytes read, Compression compression, const ScanOptions& options,
          const ScanRange& range = {});

  bool done() const { return done_; }
  // Reads about one block or one record, so that callers can stop in between. The chunk may have no
  // slots. Damage is not an error; after Pending() or a failed read, the next call tries again.
  Status Next(Chunk* chunk);

  // The size of the record that the next calls will read, once its header has been seen.
  uint64_t next_record_bytes() const { return wanted_ > position_ ? wanted_ - position_ : 0; }
  uint64_t decoder_bytes() const { return buffer_.decoder_bytes(); }

 private:
  Status Advance(Chunk* chunk);
  void MovePointsTo(Chunk* chunk);
  void GuessStart();
  void TakeRecords(Chunk* chunk);
  void TerminateInACopy(Chunk* chunk) const;
  bool DropRepeats(Chunk* chunk);
  void DiagnoseFailure(Chunk* chunk);
  Status SkipGap();
  void SkipRecord(uint64_t end, std::string cause, Chunk* chunk);
  void StartResync(std::string cause, uint64_t search_from);
  void Search(Chunk* chunk);
  bool FindRecord();
  void EndAtLastByte(Chunk* chunk);
  void EndDamage(uint64_t end, Chunk* chunk);
  uint32_t ChecksumAt(uint64_t offset);

  const FileRef file_;
  const ScanOptions options_;
  const ScanRange range_;
  ScanBuffer buffer_;
  uint64_t position_;  // The next slot; while damage_ is set, the next offset to try.
  uint64_t wanted_;    // The next step needs the bytes up to here.
  bool started_ = false;
  bool done_ = false;
  std::optional<Damage> damage_;  // Its end is being searched for.
  bool awaits_member_ = false;    // The search starts with the next compressed member.
  uint64_t suspect_end_ = 0;      // Bytes before this have been part of a failed checksum.
  bool has_no_start_ = false;     // The data begins with no header, and no record has been found.
  std::optional<OtherFormat> other_format_;  // The format that its start suggests.
};

}  // namespace dataops

#endif  // CC_CORE_FORMAT_SCANNER_H_
