#include "cc/core/format/inflate_stream.h"

#include <algorithm>

#include "cc/core/base/stats.h"

namespace dataops {
namespace {

constexpr size_t kSignatureBytes = 3;
// A decoder that has lost its way can run this far into the next member before it notices.
constexpr uint64_t kLongestRewind = 256 << 10;

}  // namespace

InflateStream::InflateStream(uint64_t file_size, ReadBytes read, Compression compression,
                             size_t input_bytes)
    : file_size_(file_size),
      read_(std::move(read)),
      compression_(compression),
      inflater_(compression),
      buffer_(std::min<uint64_t>(std::max(input_bytes, 2 * kSignatureBytes), file_size_)),
      size_(file_size_),
      rewind_budget_(4 * size_ + 4 * kLongestRewind) {}

Status InflateStream::Read(char* out, size_t capacity, Piece* piece) {
  *piece = {};
  DATAOPS_RETURN_IF_ERROR(FillInput());
  if (state_ == State::kSearching) {
    Search();
    piece->ends_file = position_ >= size_;
    return {};
  }
  if (state_ == State::kBetweenMembers) StartMember(piece);
  if (state_ == State::kInPadding) PassPadding(piece);
  if (state_ == State::kInMember) Inflate(out, capacity, piece);
  return {};
}

// Only a full buffer is used, so that what a damaged stream gives does not depend on timing.
Status InflateStream::FillInput() {
  if (buffer_end_ == fill_end_) {
    if (position_ >= buffer_begin_ && buffer_end_ >= std::min(position_ + kSignatureBytes, size_))
      return {};
    buffer_begin_ = buffer_end_ = position_;
    fill_end_ = std::min<uint64_t>(position_ + buffer_.capacity(), size_);
  }
  size_t read = 0;
  const Status status = read_(buffer_end_, fill_end_ - buffer_end_,
                              buffer_.data() + (buffer_end_ - buffer_begin_), &read);
  buffer_end_ += read;
  if (status.ok() && buffer_end_ < fill_end_) size_ = fill_end_ = buffer_end_;
  return status;
}

std::string_view InflateStream::input() const {
  return {buffer_.data() + (position_ - buffer_begin_), buffer_end_ - position_};
}

void InflateStream::StartMember(Piece* piece) {
  member_begin_ = position_;
  // As in TensorFlow, one stray byte after a GZIP member is let pass, unless it could start one.
  const bool stray_byte = compression_ == Compression::kGzip && position_ > 0 &&
                          position_ + 1 == size_ && input()[0] != '\x1f';
  if (position_ == size_ || stray_byte) {
    if (size_ < file_size_) piece->fault = kShrank;
    piece->ends_file = true;
  } else if (compression_ == Compression::kGzip && position_ > 0 && input()[0] == '\0') {
    state_ = State::kInPadding;
  } else if (input().size() > 1 && !StartsMember(compression_, input())) {
    Break("has no valid header", piece);
  } else {
    inflater_.StartMember();
    state_ = State::kInMember;
    piece->starts_member = true;
  }
}

void InflateStream::Inflate(char* out, size_t capacity, Piece* piece) {
  const Stopwatch inflating(Stat::kInflating);
  const std::string_view in = input();
  const Inflater::Progress progress = inflater_.Inflate(in.data(), in.size(), out, capacity);
  position_ += progress.consumed;
  piece->size = progress.produced;
  if (progress.complaint != nullptr) {
    Break(Concat("is corrupt (", progress.complaint, ")"), piece);
    piece->corrupt = true;
  } else if (progress.member_ended) {
    state_ = State::kBetweenMembers;
  } else if (progress.consumed == 0 && progress.produced == 0) {
    Break(size_ < file_size_ ? Concat("is truncated (", kShrank, ")") : "is truncated", piece);
  }
}

// Tapes and block devices pad a GZIP file with zeros. With more behind them, they stand for lost
// bytes.
void InflateStream::PassPadding(Piece* piece) {
  if (input().find_first_not_of('\0') != std::string_view::npos) {
    member_begin_ = position_;
    return Break("has no valid header", piece);
  }
  position_ = buffer_end_;
  if (position_ == size_) state_ = State::kBetweenMembers;
}

void InflateStream::Search() {
  std::string_view rest = input();
  const size_t unsure = buffer_end_ == size_ ? 0 : kSignatureBytes - 1;
  for (; rest.size() > unsure; rest.remove_prefix(1), ++position_) {
    if (StartsMember(compression_, rest)) {
      state_ = State::kBetweenMembers;
      return;
    }
  }
}

void InflateStream::Break(const std::string& fault, Piece* piece) {
  piece->fault = Concat("the ", CompressionName(compression_), " stream ", fault, " at byte ",
                        position_, " of the file");
  position_ = std::min(std::max(position_, member_begin_ + 1), size_);
  const uint64_t passed = position_ > member_begin_ ? position_ - member_begin_ - 1 : 0;
  const uint64_t rewind = std::min({passed, kLongestRewind, rewind_budget_});
  rewind_budget_ -= rewind;
  position_ -= rewind;
  state_ = State::kSearching;
}

}  // namespace dataops
