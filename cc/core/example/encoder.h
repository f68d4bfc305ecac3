// Serializes tf.train.Example messages, one after another, as protocol buffers would: lists of
// numbers are packed, and features keep the order in which they are added.
#ifndef CC_CORE_EXAMPLE_ENCODER_H_
#define CC_CORE_EXAMPLE_ENCODER_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/example/feature_list.h"

namespace dataops::example {

// A feature's name, encoded once for all records.
class EncodedKey {
 public:
  explicit EncodedKey(std::string_view key);

 private:
  friend class Encoder;
  friend class SequenceEncoder;
  static constexpr size_t kShortBytes = 32;

  size_t size_;        // Of the key's field and the tag of the Feature that follows.
  std::string bytes_;  // Those, and padding so that kShortBytes can be copied.
};

// Its methods throw std::bad_alloc. The caller must check the size of what Finish gives.
class Encoder {
 public:
  Encoder();
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;

  void AddInt64s(const EncodedKey& key, const int64_t* values, size_t count);
  void AddFloats(const EncodedKey& key, const float* values, size_t count);
  void AddString(const EncodedKey& key, std::string_view value);
  void AddStrings(const EncodedKey& key, const std::string_view* values, size_t count);
  // A Feature that holds no list, for an empty one whose kind is unknown.
  void AddKindless(const EncodedKey& key);

  // The Example of the features added since the last call. It is valid until the next is added.
  std::string_view Finish();

 private:
  void Reserve(size_t bytes);
  // These write all that comes before a Feature, a list, or one string or packed run, and make
  // room for its `size` bytes at `at_`.
  void BeginFeature(const EncodedKey& key, size_t size);
  void BeginList(const EncodedKey& key, Kind kind, size_t size);
  void BeginRun(const EncodedKey& key, Kind kind, size_t size);

  std::vector<char> buffer_;
  char* at_;
};

// Adds feature lists to an Example, which makes it the context of a SequenceExample. For each list,
// add its steps and then call EndList. Its methods throw std::bad_alloc.
class SequenceEncoder {
 public:
  void AddStep(const std::vector<int64_t>& values);
  void AddStep(const std::vector<float>& values);
  void AddStep(const std::vector<std::string_view>& values);
  void AddKindlessStep();
  void EndList(const EncodedKey& key);

  // The record of `context`, which an Encoder has made, and of the lists ended since the last call.
  // It is valid until the next call.
  std::string_view Finish(std::string_view context);

 private:
  // Writes all that comes before a step's `size` bytes of values, with their tags and lengths.
  void BeginStep(Kind kind, size_t size);

  std::string steps_, lists_, record_;
};

}  // namespace dataops::example

#endif  // CC_CORE_EXAMPLE_ENCODER_H_
