// Turns a compressed file of any number of members into its uncompressed bytes, for a ScanBuffer or
// a StreamCursor. While a file is being indexed, it also finds restart points.
//
// A *fault* is a member that is corrupt or truncated. If the second of three members has one, the
// caller gets the first member, the start of the second, the fault, and then the third.
#ifndef CC_CORE_FORMAT_DECOMPRESSOR_H_
#define CC_CORE_FORMAT_DECOMPRESSOR_H_

#include <memory>
#include <string>
#include <vector>

#include "cc/core/base/block.h"
#include "cc/core/format/decoder.h"
#include "cc/core/io/prefetcher.h"

namespace dataops {

class Decompressor {
 public:
  struct Output {
    size_t size = 0;
    bool starts_member = false;
    std::string fault;     // If set, the member broke off after these bytes, and why.
    bool corrupt = false;  // Unlike truncation, this puts the member's earlier bytes in doubt.
    bool ends_file = false;
    std::vector<RestartPoint> points;  // If asked for. Stream offsets count from this output.
  };

  Decompressor(uint64_t file_size, ReadBytes read, Compression compression,
               const DecoderOptions& options, size_t input_bytes, const RestartPoint& from);

  // Does a bounded amount of work, so an output may be empty. It never spans two members. After a
  // fault, reading goes on at whatever next looks like a member. After an error or Pending(), it
  // may be called again.
  Status Read(char* out, size_t capacity, Output* output);
  // The same for a file that was intact when it was indexed, `distance` bytes before the point
  // `next`. Readers that start at points never see a whole member, so it compares checksums there.
  // It withholds the last byte before a wrong checksum, or no reader of records would hear of it.
  Status ReadTowards(const RestartPoint& next, uint64_t distance, char* out, size_t capacity,
                     Output* output);

  size_t held() const { return buffer_.capacity() + decoder_->held(); }

 private:
  enum class State { kBetweenMembers, kInMember, kInPadding, kSearching };

  Status FillInput();
  std::string_view input() const;
  void StartMember(Output* output);
  void Decompress(char* out, size_t capacity, Output* output);
  std::string_view InputUpToPoint();
  void AddPointIfDue(RestartPoint point, Output* output);
  void SkipPadding(Output* output);
  void SearchForMember();
  void FailAsCorrupt(const char* error, Output* output);
  void FailMember(const std::string& fault, Output* output);

  const uint64_t file_size_;
  const ReadBytes read_;
  const Compression compression_;
  const bool finds_points_;
  const std::unique_ptr<Decoder> decoder_;
  State state_ = State::kBetweenMembers;
  Block buffer_;
  bool follows_fault_ = false;
  size_t empty_groups_ = 0;       // Hadoop's, since the last member.
  uint64_t since_point_ = 0;      // Uncompressed bytes.
  uint64_t window_distance_ = 0;  // The least_distance() that the next point will probably have.
  uint64_t rewind_budget_;        // Bytes that searches may still read again. It keeps them linear.
  // All of these are offsets in the file.
  uint64_t size_;
  uint64_t position_;
  uint64_t buffer_begin_ = position_;
  uint64_t buffer_end_ = position_;
  uint64_t fill_end_ = position_;  // What buffer_end_ is on its way to.
  uint64_t member_begin_ = position_;
  uint64_t latest_point_ = position_;
};

}  // namespace dataops

#endif  // CC_CORE_FORMAT_DECOMPRESSOR_H_
