// The uncompressed bytes of a file of any number of members.
#ifndef CC_CORE_FORMAT_INFLATE_STREAM_H_
#define CC_CORE_FORMAT_INFLATE_STREAM_H_

#include <memory>
#include <string>
#include <vector>

#include "cc/core/base/block.h"
#include "cc/core/format/decoder.h"
#include "cc/core/io/prefetcher.h"

namespace dataops {

class InflateStream {
 public:
  struct Piece {
    size_t size = 0;
    bool starts_member = false;
    std::string fault;     // If set, the member broke off after these bytes, and why.
    bool corrupt = false;  // The fault puts the member's earlier bytes in doubt, as a cut does not.
    bool ends_file = false;
    std::vector<RestartPoint> points;  // If asked for. Their stream offsets count from this piece.
  };

  InflateStream(uint64_t file_size, ReadBytes read, Compression compression,
                const DecoderOptions& options, size_t input_bytes, const RestartPoint& from);

  // Does a bounded amount of work, so a piece may be empty. A piece never spans two members. After
  // a fault, reading goes on at whatever next looks like a member. After an error or Pending(), it
  // may be called again.
  Status Read(char* out, size_t capacity, Piece* piece);
  // The same for a file that was intact when it was indexed, `distance` bytes before the point
  // `next`. Readers that start at points never see a whole member, so it compares checksums there.
  // It withholds the last byte before a wrong checksum, or no reader of records would hear of it.
  Status ReadTowards(const RestartPoint& next, uint64_t distance, char* out, size_t capacity,
                     Piece* piece);

  size_t held() const { return buffer_.capacity() + decoder_->held(); }

 private:
  enum class State { kBetweenMembers, kInMember, kInPadding, kSearching };

  Status FillInput();
  std::string_view input() const;
  void StartMember(Piece* piece);
  void Inflate(char* out, size_t capacity, Piece* piece);
  std::string_view InputUpToPoint();
  void Offer(RestartPoint point, Piece* piece);
  void PassPadding(Piece* piece);
  void Search();
  void Complain(const char* complaint, Piece* piece);
  void Break(const std::string& fault, Piece* piece);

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
  uint64_t window_distance_ = 0;  // That the next point inside a member will probably need.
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

#endif  // CC_CORE_FORMAT_INFLATE_STREAM_H_
