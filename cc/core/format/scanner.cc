#include "cc/core/format/scanner.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <unordered_set>

namespace dataops {
namespace {

// A guessed header may be a coincidence, so it is not trusted with a large read.
constexpr uint64_t kLongestGuessedRecord = 64 << 20;

}  // namespace

Scanner::Scanner(FileRef file, ReadBytes read, Compression compression, const ScanOptions& options,
                 const ScanRange& range)
    : file_(std::move(file)),
      options_(options),
      range_(range),
      buffer_(file_->size(), std::move(read), compression, options, range.from, range.to),
      position_(range.begin),
      wanted_(range.begin + kHeaderBytes) {}

Status Scanner::Next(Chunk* chunk) {
  chunk->records.clear();
  chunk->damage.reset();
  chunk->block = nullptr;
  chunk->points.clear();
  Status status;
  const Status memory = CatchOutOfMemory([&] {
    status = Advance(chunk);
    done_ |= range_.is_speculative() && damage_;
    MovePointsTo(chunk);
    return Status();
  });
  if (memory.ok()) return status;
  done_ = true;
  return Error(memory.code(), file_->path(), ": at byte ", position_, ": ", memory.message());
}

Status Scanner::Advance(Chunk* chunk) {
  uint64_t ahead = std::min(range_.limit, position_ + options_.block_bytes);
  // Searching reads twice what it needs, or it would move the same bytes again and again.
  if (damage_ || position_ < suspect_end_) {
    ahead = position_ + std::max<uint64_t>(options_.block_bytes, 2 * (wanted_ - position_));
  }
  DATAOPS_RETURN_IF_ERROR(buffer_.Fill(position_, wanted_, ahead));
  if (damage_) {
    Search(chunk);
    return {};
  }
  if (position_ > buffer_.end()) return SkipGap();
  if (!started_ && range_.start == ScanRange::Start::kGuess) GuessStart();
  started_ = true;
  if (done_) return {};
  TakeRecords(chunk);
  if (buffer_.member_is_corrupt() && DropRepeats(chunk)) return {};
  DiagnoseFailure(chunk);
  done_ |= range_.start == ScanRange::Start::kGuess && wanted_ - position_ > kLongestGuessedRecord;
  if (chunk->slots() > 0 && !done_ && !damage_ && position_ >= suspect_end_)
    buffer_.LeaveLargeBlock(position_);
  return {};
}

// With no slot between them, only the last point is of use. A long search passes many.
void Scanner::MovePointsTo(Chunk* chunk) {
  std::vector<RestartPoint>& points = buffer_.points();
  auto end = std::find_if(points.begin(), points.end(),
                          [&](const auto& point) { return point.stream_offset > position_; });
  if (chunk->slots() > 0) {
    std::move(points.begin(), end, std::back_inserter(chunk->points));
  } else if (end != points.begin()) {
    --end;
  }
  points.erase(points.begin(), end);
}

void Scanner::GuessStart() {
  const char* const from = buffer_.At(position_);
  const char* const header = FindHeader(from, buffer_.At(buffer_.end()));
  if (header == nullptr) {
    done_ = true;
  } else {
    position_ += header - from;
  }
}

// Some of TensorFlow's kernels read a string up to its NUL, which takes the place of the checksum.
void Scanner::TakeRecords(Chunk* chunk) {
  const bool is_suspect = position_ < suspect_end_;
  chunk->begin = position_;
  uint64_t position = position_;
  const uint64_t end = buffer_.end();
  while (position < range_.limit && end - position >= kFramingBytes) {
    const char* const record = buffer_.At(position);
    const uint64_t length = PayloadLength(record);
    if (length > end - position - kFramingBytes || length > options_.max_record_bytes ||
        !HeaderIsIntact(record) || ChecksumAt(position) != StoredChecksum(record)) {
      break;
    }
    if (chunk->records.empty()) {
      chunk->records.reserve(std::min<uint64_t>((end - position) / (length + kFramingBytes) + 8,
                                                options_.block_bytes / 64));
    }
    chunk->records.emplace_back(record + kHeaderBytes, length);
    position += length + kFramingBytes;
    if (is_suspect) continue;
    TerminateInPlace(chunk->records.back());
    const char* const next = buffer_.At(position);
    const char* const stop =
        TakeShortRecords(next, buffer_.At(std::min(range_.limit, end)), buffer_.At(end),
                         options_.max_record_bytes, &chunk->records);
    position += stop - next;
  }
  chunk->end = position_ = position;
  if (chunk->records.empty()) return;
  chunk->block = buffer_.block();
  if (is_suspect) TerminateInACopy(chunk);
}

// Bytes before suspect_end_ are part of running checksums, so they must stay as they are.
void Scanner::TerminateInACopy(Chunk* chunk) const {
  const char* const original = buffer_.At(chunk->begin);
  chunk->block = std::make_shared<Block>(chunk->end - chunk->begin);
  std::memcpy(chunk->block->data(), original, chunk->end - chunk->begin);
  for (std::string_view& record : chunk->records) {
    TerminateInPlace(record = {chunk->block->data() + (record.data() - original), record.size()});
  }
}

// A wrong back-reference can put a copy of an earlier record, checksums and all, in another's
// place. So in a corrupt member, damage begins at the first record that repeats one.
bool Scanner::DropRepeats(Chunk* chunk) {
  std::vector<std::string_view>& records = chunk->records;
  std::unordered_set<std::string_view> seen;
  const auto repeat = std::find_if(records.begin(), records.end(), [&](std::string_view record) {
    return !seen.insert(record).second;
  });
  if (repeat == records.end()) return false;
  chunk->end = position_ = chunk->begin + (repeat->data() - records.front().data());
  records.erase(repeat, records.end());
  StartResync(buffer_.fault(), position_);
  return true;
}

// Finds out why no record could be taken at position_.
void Scanner::DiagnoseFailure(Chunk* chunk) {
  const uint64_t held = buffer_.end() - position_;
  const std::string& fault = buffer_.fault();
  wanted_ = position_ + kHeaderBytes;
  if (position_ >= range_.limit || (held == 0 && buffer_.ended() && fault.empty())) {
    done_ = true;
    return;
  }
  if (held < kHeaderBytes) {
    if (!buffer_.exhausted()) return;
    return StartResync(
        fault.empty() ? Concat("truncated: the data ends ", held, " bytes into a record header")
                      : fault,
        buffer_.end());
  }
  const char* const record = buffer_.At(position_);
  if (!HeaderIsIntact(record)) return StartResync(kBadHeader, position_ + 1);

  const uint64_t length = PayloadLength(record);
  const uint64_t end = position_ + kFramingBytes + length;
  if (length >= kImpossibleLength || end > buffer_.limit()) {
    return StartResync(fault.empty() ? Concat("truncated: its length of ", length,
                                              " bytes reaches past the end of the data")
                                     : fault,
                       position_ + kHeaderBytes);
  }
  if (length > options_.max_record_bytes) {
    return SkipRecord(end, TooLong(length, options_.max_record_bytes), chunk);
  }
  wanted_ = end;
  if (end > buffer_.end()) return;

  // The payload is bad. Its length can be believed only if a header follows: bytes may be missing.
  wanted_ = end + kHeaderBytes;
  if (wanted_ > buffer_.end() && !buffer_.exhausted()) return;
  std::string cause = BadPayload(ChecksumAt(position_), StoredChecksum(record));
  suspect_end_ = std::max(suspect_end_, end);
  if (end == buffer_.end() || (wanted_ <= buffer_.end() && HeaderIsIntact(buffer_.At(end)))) {
    return SkipRecord(end, std::move(cause), chunk);
  }
  StartResync(std::move(cause), position_ + kHeaderBytes);
}

// The bytes up to position_ are unwanted: they precede the range, or belong to an overlong record.
Status Scanner::SkipGap() {
  if (!buffer_.exhausted()) return {};
  if (!buffer_.fault().empty()) {
    const std::string fault = buffer_.fault();
    buffer_.Restart(position_);
    StartResync(fault, position_);
    return {};
  }
  done_ = true;
  if (started_) return {};
  return Error(Code::kInvalidArgument, file_->path(), ": the byte offset ", position_,
               " is past the end of the data (", buffer_.end(), " bytes); check byte_offsets");
}

void Scanner::SkipRecord(uint64_t end, std::string cause, Chunk* chunk) {
  chunk->damage = Damage{position_, end, std::move(cause), /*is_one_record=*/true};
  chunk->end = position_ = end;
  wanted_ = end + kHeaderBytes;
}

void Scanner::StartResync(std::string cause, uint64_t search_from) {
  const uint64_t held = buffer_.end() - position_;
  if (held > 0 && (held < kHeaderBytes || !HeaderIsIntact(buffer_.At(position_)))) {
    if (position_ == 0) {
      has_no_start_ = cause == kBadHeader || !buffer_.compressed() || buffer_.fault().empty();
      other_format_ =
          GuessOtherFormat({buffer_.At(0), std::min<uint64_t>(held, kHeadBytes)}, buffer_.limit());
    } else if (position_ == range_.begin && range_.start == ScanRange::Start::kUserOffset) {
      cause = "no record starts at this byte offset: byte_offsets is wrong, or the header corrupt";
    }
  }
  damage_ = Damage{position_, position_, std::move(cause)};
  // A damaged member can repeat earlier records, checksums and all, so none of its rest is used.
  awaits_member_ = buffer_.compressed();
  position_ = buffer_.compressed() ? position_ : search_from;
  wanted_ = position_;
}

void Scanner::Search(Chunk* chunk) {
  if (other_format_ && other_format_->is_codec && !buffer_.compressed())
    return EndAtLastByte(chunk);
  if (awaits_member_) {
    awaits_member_ = buffer_.member_begin() <= damage_->begin;
    position_ = awaits_member_ ? buffer_.end() : std::max(position_, buffer_.member_begin());
    wanted_ = position_ + kHeaderBytes;
  }
  if (!awaits_member_ && FindRecord()) return EndDamage(position_, chunk);
  if (!buffer_.exhausted()) return;

  const std::string fault = buffer_.fault();
  if (awaits_member_ && damage_->cause.find(fault) == std::string::npos) {
    damage_->cause += "; " + fault;
  }
  // A decoder with a corrupt table repeats the most frequent bytes, which may well be letters.
  if (awaits_member_ && !fault.empty() && other_format_ && !other_format_->has_signature)
    other_format_.reset();
  position_ = buffer_.end();
  wanted_ = position_ + kHeaderBytes;
  if (!buffer_.ended()) {
    awaits_member_ = false;
    return buffer_.Restart(position_);
  }
  EndAtLastByte(chunk);
}

void Scanner::EndAtLastByte(Chunk* chunk) {
  if (has_no_start_ && other_format_) {
    damage_->cause = Concat("this is not a TFRecord file: it looks like ", other_format_->name);
    damage_->is_other_format = true;
  } else if (has_no_start_) {
    damage_->cause +=
        ", and no record follows: this is not a TFRecord file, or nothing is left of it";
  }
  done_ = true;
  EndDamage(buffer_.compressed() ? position_ : file_->size(), chunk);
}

// Moves to the next offset where both checksums hold, or else as far as the buffer allows.
bool Scanner::FindRecord() {
  const uint64_t end = buffer_.end();
  for (; end - position_ >= kHeaderBytes; ++position_) {
    const char* const from = buffer_.At(position_);
    const char* const header = FindHeader(from, buffer_.At(end));
    if (header == nullptr) {
      position_ = end - kHeaderBytes + 1;
      break;
    }
    position_ += header - from;
    wanted_ = position_ + kFramingBytes + PayloadLength(header);
    if (PayloadLength(header) > options_.max_record_bytes || wanted_ > buffer_.limit()) continue;
    if (wanted_ > end) return false;
    if (ChecksumAt(position_) == StoredChecksum(header)) return true;
    suspect_end_ = std::max(suspect_end_, wanted_);
  }
  wanted_ = position_ + kHeaderBytes;
  return false;
}

void Scanner::EndDamage(uint64_t end, Chunk* chunk) {
  chunk->begin = damage_->begin;
  chunk->end = damage_->end = end;
  chunk->damage.swap(damage_);
  has_no_start_ = false;
  other_format_.reset();
}

inline uint32_t Scanner::ChecksumAt(uint64_t offset) {
  constexpr uint64_t kCheapLength = 4096;
  const char* const record = buffer_.At(offset);
  if (offset >= suspect_end_ || PayloadLength(record) <= kCheapLength) {
    return PayloadChecksum(record);
  }
  const uint64_t begin = offset + kHeaderBytes;
  return MaskCrc(buffer_.OverlappingCrc(begin, begin + PayloadLength(record)));
}

}  // namespace dataops
