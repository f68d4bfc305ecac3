#include "cc/core/format/decompressor.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/stats.h"

namespace dataops {
namespace {

// Closer points would save little, and each takes memory.
constexpr uint64_t kLeastBytesBetweenPoints = 128 << 10;

// How much of a member's start tells that it is one.
size_t SignatureBytes(Compression compression) {
  if (compression == Compression::kHadoopSnappy) return kEmptyHadoopGroup.size() + 14;
  return IsSnappy(compression) ? 14 : compression == Compression::kZstd ? 4 : 3;
}

// A group's size begins with zeros too. They must not make up four with stray zeros before them.
bool IsAtEmptyHadoopGroup(std::string_view bytes) {
  if (!StartsWithEmptyHadoopGroup(bytes)) return false;
  const auto has_group_at = [&](size_t offset) {
    return StartsMember(Compression::kHadoopSnappy, bytes.substr(offset));
  };
  return has_group_at(4) || !(has_group_at(1) || has_group_at(2) || has_group_at(3));
}

// On corrupt input, a decoder can run this far into the next member before it notices.
uint64_t LongestRewind(Compression compression) {
  return IsSnappy(compression) ? 512 << 10 : 256 << 10;
}

}  // namespace

Decompressor::Decompressor(uint64_t file_size, ReadBytes read, Compression compression,
                           const DecoderOptions& options, size_t input_bytes,
                           const RestartPoint& from)
    : file_size_(file_size),
      read_(std::move(read)),
      compression_(compression),
      finds_points_(options.finds_points),
      decoder_(MakeDecoder(compression, options)),
      buffer_(std::min(std::max(input_bytes, 2 * SignatureBytes(compression)), file_size)),
      rewind_budget_(4 * file_size + 4 * LongestRewind(compression)),
      size_(file_size),
      position_(std::min(from.file_offset, file_size)) {
  if (from.starts_member) return;
  decoder_->StartAt(from);
  state_ = State::kInMember;
}

Status Decompressor::Read(char* out, size_t capacity, Output* output) {
  *output = {};
  DATAOPS_RETURN_IF_ERROR(FillInput());
  if (state_ == State::kSearching) {
    SearchForMember();
    output->ends_file = position_ >= size_;
    return {};
  }
  if (state_ == State::kBetweenMembers) StartMember(output);
  if (state_ == State::kInPadding) SkipPadding(output);
  if (state_ == State::kInMember) Decompress(out, capacity, output);
  return {};
}

Status Decompressor::ReadTowards(const RestartPoint& next, uint64_t distance, char* out,
                                 size_t capacity, Output* output) {
  DATAOPS_RETURN_IF_ERROR(Read(out, std::min(capacity, distance), output));
  if (output->size == distance && output->fault.empty() && decoder_->Contradicts(next))
    FailAsCorrupt(kWrongChecksum, output);
  output->size -= output->corrupt && output->size > 0;
  return {};
}

// Only a full buffer is used, so that what a damaged stream gives does not depend on timing.
Status Decompressor::FillInput() {
  if (buffer_end_ == fill_end_) {
    if (position_ >= buffer_begin_ &&
        buffer_end_ >= std::min(position_ + SignatureBytes(compression_), size_))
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

std::string_view Decompressor::input() const {
  return {buffer_.data() + (position_ - buffer_begin_), buffer_end_ - position_};
}

void Decompressor::StartMember(Output* output) {
  member_begin_ = position_;
  // As in TensorFlow, one stray byte after a GZIP member is ignored, unless it could start one.
  const bool stray_byte = compression_ == Compression::kGzip && position_ > 0 &&
                          position_ + 1 == size_ && input()[0] != '\x1f';
  if (position_ == size_ || stray_byte) {
    if (size_ < file_size_) output->fault = kShrank;
    output->ends_file = true;
  } else if (compression_ == Compression::kHadoopSnappy && IsAtEmptyHadoopGroup(input()) &&
             ++empty_groups_ <= kMostEmptyHadoopGroups) {
    position_ += kEmptyHadoopGroup.size();
  } else if (compression_ == Compression::kGzip && position_ > 0 && input()[0] == '\0') {
    state_ = State::kInPadding;
  } else if (input().size() > 1 && !IsSnappy(compression_) &&
             !StartsMember(compression_, input())) {
    FailMember("has no valid header", output);
  } else {
    decoder_->StartMember();
    state_ = State::kInMember;
    empty_groups_ = 0;
    output->starts_member = true;
    if (finds_points_) AddPointIfDue({}, output);
  }
}

// Looking for points must not change where outputs end, since that decides what damage costs.
void Decompressor::Decompress(char* out, size_t capacity, Output* output) {
  const Stopwatch decompressing(Stat::kInflating);
  for (bool is_first = true; position_ >= buffer_begin_; is_first = false) {
    const std::string_view in = finds_points_ ? InputUpToPoint() : input();
    const bool has_more = in.size() < input().size();
    const Decoder::Progress progress =
        decoder_->Decode(in, out + output->size, capacity - output->size);
    position_ += progress.consumed;
    output->size += progress.produced;
    since_point_ += progress.produced;
    if (progress.error != nullptr) return FailAsCorrupt(progress.error, output);
    if (progress.member_ended) {
      state_ = State::kBetweenMembers;
      return;
    }
    if (progress.at_point) {
      RestartPoint point;
      decoder_->Describe(&point);
      window_distance_ = point.least_distance() + point.least_distance() / 16;
      AddPointIfDue(std::move(point), output);
    }
    if (progress.paused || (has_more && output->size < capacity)) continue;
    if (is_first && progress.consumed == 0 && progress.produced == 0)
      FailMember(size_ < file_size_ ? Concat("is truncated (", kShrank, ")") : "is truncated",
                 output);
    return;
  }
}

std::string_view Decompressor::InputUpToPoint() {
  const uint64_t due = latest_point_ + window_distance_;
  if (position_ < due) return input().substr(0, due - position_);
  if (since_point_ >= kLeastBytesBetweenPoints) decoder_->FindPoint();
  return input();
}

// `point` lies at position_.
void Decompressor::AddPointIfDue(RestartPoint point, Output* output) {
  point.follows_fault = std::exchange(follows_fault_, false);
  if (!point.follows_fault && (since_point_ < kLeastBytesBetweenPoints ||
                               position_ < latest_point_ + point.least_distance())) {
    return;
  }
  point.stream_offset = output->size;
  point.file_offset = latest_point_ = position_;
  since_point_ = 0;
  output->points.push_back(std::move(point));
}

// Tapes and block devices pad a GZIP file with zeros. With more after them, they stand for lost
// bytes.
void Decompressor::SkipPadding(Output* output) {
  if (input().find_first_not_of('\0') != std::string_view::npos) {
    member_begin_ = position_;
    return FailMember("has no valid header", output);
  }
  position_ = buffer_end_;
  if (position_ == size_) state_ = State::kBetweenMembers;
}

void Decompressor::SearchForMember() {
  std::string_view rest = input();
  const size_t unsure = buffer_end_ == size_ ? 0 : SignatureBytes(compression_) - 1;
  for (; rest.size() > unsure; rest.remove_prefix(1), ++position_) {
    if (StartsMember(compression_, rest)) {
      state_ = State::kBetweenMembers;
      return;
    }
  }
}

void Decompressor::FailAsCorrupt(const char* error, Output* output) {
  FailMember(Concat("is corrupt (", error, ")"), output);
  output->corrupt = true;
}

void Decompressor::FailMember(const std::string& fault, Output* output) {
  output->fault = Concat("the ", CompressionName(compression_), " stream ", fault, " at byte ",
                         position_, " of the file");
  position_ = std::min(std::max(position_, member_begin_ + 1), size_);
  const uint64_t passed = position_ > member_begin_ ? position_ - member_begin_ - 1 : 0;
  const uint64_t rewind = std::min({passed, LongestRewind(compression_), rewind_budget_});
  rewind_budget_ -= rewind;
  position_ -= rewind;
  state_ = State::kSearching;
  follows_fault_ = true;
}

}  // namespace dataops
