#include "cc/core/example/encoder.h"

#include <algorithm>
#include <utility>

namespace dataops::example {

namespace {

constexpr size_t kLongestHeader = 11;  // A tag and a length.

// Counts without a branch: 9/64 is close enough to 1/7.
inline size_t VarintSize(uint64_t value) {
  return ((63 - __builtin_clzll(value | 1)) * 9 + 73) / 64;
}

inline size_t FieldSize(size_t size) { return 1 + VarintSize(size) + size; }

inline char* PutVarint(char* at, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *at++ = static_cast<char>(value | 0x80);
  *at++ = static_cast<char>(value);
  return at;
}

// Token ids differ in length at random, which a loop would mispredict. Writes up to four bytes.
inline char* PutSmallVarint(char* at, uint32_t value) {
  const size_t size = VarintSize(value);
  uint32_t bytes = (value & 0x3fff) | (value & 0xfffc000) << 2;
  bytes = (bytes & 0x007f007f) | (bytes & 0x3f803f80) << 1;
  bytes |= 0x808080 >> (32 - 8 * size);
  std::memcpy(at, &bytes, sizeof bytes);
  return at + size;
}

inline char* PutHeader(char* at, uint8_t tag, size_t size) {
  *at = static_cast<char>(tag);
  return PutVarint(at + 1, size);
}

// A call to memcpy would take longer than all else in a feature with one small value.
inline char* PutBytes(char* at, const void* source, size_t size) {
  const char* const bytes = static_cast<const char*>(source);
  if (size >= 8 && size <= 16) {
    std::memcpy(at, bytes, 8);
    std::memcpy(at + size - 8, bytes + size - 8, 8);
  } else if (size >= 4 && size < 8) {
    std::memcpy(at, bytes, 4);
    std::memcpy(at + size - 4, bytes + size - 4, 4);
  } else if (size > 0) {
    std::memcpy(at, bytes, size);
  }
  return at + size;
}

void AppendHeader(std::string& out, uint8_t tag, size_t size) {
  char header[kLongestHeader];
  out.append(header, PutHeader(header, tag, size));
}

}  // namespace

EncodedKey::EncodedKey(std::string_view key)
    : size_(FieldSize(key.size()) + 1), bytes_(std::max(size_, kShortBytes), '\0') {
  *PutBytes(PutHeader(bytes_.data(), kDelimited1, key.size()), key.data(), key.size()) =
      kDelimited2;
}

// The header of the Example goes in front of its features, once their size is known.
Encoder::Encoder() : buffer_(4096), at_(&buffer_[kLongestHeader]) {}

inline void Encoder::Reserve(size_t bytes) {
  if (__builtin_expect(bytes <= static_cast<size_t>(buffer_.data() + buffer_.size() - at_), true))
    return;
  const size_t used = at_ - buffer_.data();
  buffer_.resize(used + bytes + used / 2);
  at_ = buffer_.data() + used;
}

inline void Encoder::BeginFeature(const EncodedKey& key, size_t size) {
  const size_t entry = key.size_ + VarintSize(size) + size;
  Reserve(kLongestHeader + entry + EncodedKey::kShortBytes);
  char* const at = PutHeader(at_, kDelimited1, entry);
  std::memcpy(at, key.bytes_.data(), key.size_);
  at_ = PutVarint(at + key.size_, size);
}

inline void Encoder::BeginList(const EncodedKey& key, Kind kind, size_t size) {
  BeginFeature(key, FieldSize(size));
  at_ = PutHeader(at_, static_cast<uint8_t>(kind), size);
}

inline void Encoder::BeginRun(const EncodedKey& key, Kind kind, size_t size) {
  const size_t key_size = key.size_, entry = key_size + 5 + size;
  if (__builtin_expect(entry >= 0x80 || key_size > EncodedKey::kShortBytes, false)) {
    BeginList(key, kind, FieldSize(size));
    at_ = PutHeader(at_, kDelimited1, size);
    return;
  }
  // Every length takes one byte.
  Reserve(2 + entry + EncodedKey::kShortBytes);
  char* const at = at_;
  const uint16_t before_key = kDelimited1 | entry << 8;
  const uint64_t after_key = 4 + (static_cast<uint64_t>(kind) << 8) + (2 << 16) +
                             (kDelimited1 << 24) + size * 0x0100010001;
  std::memcpy(at + 2, key.bytes_.data(), EncodedKey::kShortBytes);
  std::memcpy(at, &before_key, sizeof before_key);
  std::memcpy(at + 2 + key_size, &after_key, sizeof after_key);
  at_ = at + 2 + key_size + 5;
}

void Encoder::AddInt64s(const EncodedKey& key, const int64_t* values, size_t count) {
  if (count == 0) return BeginList(key, Kind::kInt64, 0);
  // Another thread may change the values meanwhile, which must not overrun the buffer.
  Reserve(5 * kLongestHeader + key.bytes_.size() + EncodedKey::kShortBytes + 10 * count);
  size_t size = 0;
  for (size_t i = 0; i < count; ++i) size += VarintSize(values[i]);
  BeginRun(key, Kind::kInt64, size);
  char* at = at_;
  for (size_t i = 0; i < count; ++i) {
    const uint64_t value = values[i];
    at = value < uint64_t{1} << 28 ? PutSmallVarint(at, value) : PutVarint(at, value);
  }
  at_ = at;
}

void Encoder::AddFloats(const EncodedKey& key, const float* values, size_t count) {
  if (count == 0) return BeginList(key, Kind::kFloat, 0);
  BeginRun(key, Kind::kFloat, count * sizeof(float));
  at_ = PutBytes(at_, values, count * sizeof(float));
}

void Encoder::AddString(const EncodedKey& key, std::string_view value) {
  BeginRun(key, Kind::kBytes, value.size());
  at_ = PutBytes(at_, value.data(), value.size());
}

void Encoder::AddStrings(const EncodedKey& key, const std::string_view* values, size_t count) {
  size_t size = 0;
  for (size_t i = 0; i < count; ++i) size += FieldSize(values[i].size());
  BeginList(key, Kind::kBytes, size);
  for (const std::string_view* value = values; value < values + count; ++value) {
    at_ = PutBytes(PutHeader(at_, kDelimited1, value->size()), value->data(), value->size());
  }
}

void Encoder::AddKindless(const EncodedKey& key) { BeginFeature(key, 0); }

std::string_view Encoder::Finish() {
  char* const features = &buffer_[kLongestHeader];
  const size_t size = std::exchange(at_, features) - features;
  char* const begin = features - 1 - VarintSize(size);
  PutHeader(begin, kDelimited1, size);
  return {begin, FieldSize(size)};
}

void SequenceEncoder::BeginStep(Kind kind, size_t size) {
  AppendHeader(steps_, kDelimited1, FieldSize(size));
  AppendHeader(steps_, static_cast<uint8_t>(kind), size);
}

void SequenceEncoder::AddStep(const std::vector<int64_t>& values) {
  if (values.empty()) return BeginStep(Kind::kInt64, 0);
  size_t size = 0;
  for (const int64_t value : values) size += VarintSize(value);
  BeginStep(Kind::kInt64, FieldSize(size));
  AppendHeader(steps_, kDelimited1, size);
  steps_.resize(steps_.size() + size);
  char* at = steps_.data() + steps_.size() - size;
  for (const int64_t value : values) at = PutVarint(at, value);
}

void SequenceEncoder::AddStep(const std::vector<float>& values) {
  if (values.empty()) return BeginStep(Kind::kFloat, 0);
  const size_t size = values.size() * sizeof(float);
  BeginStep(Kind::kFloat, FieldSize(size));
  AppendHeader(steps_, kDelimited1, size);
  steps_.append(reinterpret_cast<const char*>(values.data()), size);
}

void SequenceEncoder::AddStep(const std::vector<std::string_view>& values) {
  size_t size = 0;
  for (const std::string_view value : values) size += FieldSize(value.size());
  BeginStep(Kind::kBytes, size);
  for (const std::string_view value : values) {
    AppendHeader(steps_, kDelimited1, value.size());
    steps_.append(value);
  }
}

void SequenceEncoder::AddKindlessStep() { AppendHeader(steps_, kDelimited1, 0); }

void SequenceEncoder::EndList(const EncodedKey& key) {
  AppendHeader(lists_, kDelimited1, key.size_ + VarintSize(steps_.size()) + steps_.size());
  lists_.append(key.bytes_, 0, key.size_ - 1);  // Without the tag that follows the key.
  AppendHeader(lists_, kDelimited2, steps_.size());
  lists_.append(steps_);
  steps_.clear();
}

std::string_view SequenceEncoder::Finish(std::string_view context) {
  record_.assign(context);
  AppendHeader(record_, kDelimited2, lists_.size());
  record_.append(lists_);
  lists_.clear();
  return record_;
}

}  // namespace dataops::example
