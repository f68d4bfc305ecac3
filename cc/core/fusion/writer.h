// Computes the numbers of a Value into memory, for the Evaluator and its operations.
//
// It goes through a piece in chunks of about a thousand numbers. A chunk passes through all of the
// piece's steps within the first-level cache, and the last step writes to the destination.
#ifndef CC_CORE_FUSION_WRITER_H_
#define CC_CORE_FUSION_WRITER_H_

#include <memory>
#include <vector>

#include "cc/core/base/status.h"
#include "cc/core/fusion/value.h"

namespace dataops::fusion {

// For one thread. Its methods throw std::bad_alloc.
class Writer {
 public:
  Status Write(const Value& value, char* out);
  // Writes just `value[begin:end]`.
  Status Write(const Value& value, int64_t begin, int64_t end, char* out);

  // To be called when memory that a view has shown may change.
  void Forget();

 private:
  // A chunk's place in memory: its first number, and the bytes to the next line and number.
  struct Plane {
    const char* data = nullptr;
    int64_t down = 0, across = 0, width = 0;
  };
  struct Buffer {
    static constexpr size_t kNumbers = 1024;

    Plane copy_of;  // A constant is the same for each chunk, and is copied once.
    int64_t lines = 0, length = 0;
    alignas(64) char bytes[kNumbers * sizeof(double)];
  };

  static void CopyPlane(const Plane& from, const Plane& to, int64_t lines, int64_t length);

  // These two work on `views_`, whose last is the destination.
  bool WriteBox(const std::vector<Step>& steps, Shape box);
  bool WriteChunk(const std::vector<Step>& steps, int64_t lines, int64_t length);
  // The chunk's numbers of one view, in order.
  const char* Fetch(size_t view, int64_t lines, int64_t length);
  Buffer& BufferAt(size_t index);

  std::vector<View> views_;
  std::vector<Plane> planes_;                     // Of the current chunk, for each view.
  std::vector<std::unique_ptr<Buffer>> buffers_;  // Two for results, and then one for each view.
};

}  // namespace dataops::fusion

#endif  // CC_CORE_FUSION_WRITER_H_
