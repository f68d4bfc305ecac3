// The buffer of `tf.data.Dataset.shuffle`, for records. Given the same random numbers, it gives
// them in the same order.
#ifndef CC_CORE_READER_SHUFFLE_BUFFER_H_
#define CC_CORE_READER_SHUFFLE_BUFFER_H_

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

#include "cc/core/base/bytes.h"

namespace dataops {

// It holds copies: views would keep several times their size in blocks alive.
class ShuffleBuffer {
 public:
  size_t size() const { return records_.size(); }

  void Add(std::string_view record) {
    // The memory of the last record that left is reused, unless most of it would lie idle.
    if (drawn_.capacity() < record.size() || drawn_.capacity() / 2 > record.size()) {
      records_.emplace_back(record);
    } else {
      records_.push_back(std::move(drawn_.assign(record)));
    }
  }

  // The buffer must not be empty. The result lasts until the next call of any method.
  std::string_view Draw(uint32_t random) {
    std::string& chosen = records_[random % records_.size()];
    drawn_.swap(chosen);
    chosen.swap(records_.front());
    records_.pop_front();
    return drawn_;
  }

  void Save(FieldWriter* fields) const {
    fields->Number(records_.size());
    for (const std::string& record : records_) fields->Text(record);
  }

  void Restore(FieldReader* fields) {
    records_.clear();
    for (uint64_t left = fields->Number(); left > 0 && fields->ok(); --left) Add(fields->Text());
  }

 private:
  std::deque<std::string> records_;
  std::string drawn_;
};

}  // namespace dataops

#endif  // CC_CORE_READER_SHUFFLE_BUFFER_H_
