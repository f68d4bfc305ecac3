// The uncompressed bytes of a file of any number of GZIP members or ZLIB streams.
#ifndef CC_CORE_FORMAT_INFLATE_STREAM_H_
#define CC_CORE_FORMAT_INFLATE_STREAM_H_

#include <string>

#include "cc/core/base/block.h"
#include "cc/core/format/inflater.h"
#include "cc/core/io/feed.h"

namespace dataops {

class InflateStream {
 public:
  struct Piece {
    size_t size = 0;
    bool starts_member = false;
    std::string fault;     // If set, the member broke off after these bytes, and why.
    bool corrupt = false;  // The fault puts the member's earlier bytes in doubt, as a cut does not.
    bool ends_file = false;
  };

  InflateStream(uint64_t file_size, ReadBytes read, Compression compression, size_t input_bytes);

  // Does a bounded amount of work, so a piece may be empty. A piece never spans two members. After
  // a fault, reading goes on at whatever next looks like a member. After an error or Pending(), it
  // may be called again.
  Status Read(char* out, size_t capacity, Piece* piece);

 private:
  enum class State { kBetweenMembers, kInMember, kInPadding, kSearching };

  Status FillInput();
  std::string_view input() const;
  void StartMember(Piece* piece);
  void Inflate(char* out, size_t capacity, Piece* piece);
  void PassPadding(Piece* piece);
  void Search();
  void Break(const std::string& fault, Piece* piece);

  const uint64_t file_size_;
  const ReadBytes read_;
  const Compression compression_;
  Inflater inflater_;
  State state_ = State::kBetweenMembers;
  Block buffer_;
  // All of these are offsets in the file.
  uint64_t size_;
  uint64_t buffer_begin_ = 0;
  uint64_t buffer_end_ = 0;
  uint64_t fill_end_ = 0;  // What buffer_end_ is on its way to.
  uint64_t position_ = 0;
  uint64_t member_begin_ = 0;
  uint64_t rewind_budget_;  // Bytes that searches may still read again. It keeps them linear.
};

}  // namespace dataops

#endif  // CC_CORE_FORMAT_INFLATE_STREAM_H_
