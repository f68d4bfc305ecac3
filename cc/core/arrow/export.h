// Hands fields, arrays and streams to other libraries, through the structs of abi.h.
//
// A consumer may move any child out and release it later, on any thread. So each struct owns its
// own buffers, and a column that is kept holds no memory of the others.
#ifndef CC_CORE_ARROW_EXPORT_H_
#define CC_CORE_ARROW_EXPORT_H_

#include <memory>
#include <optional>

#include "cc/core/arrow/abi.h"
#include "cc/core/arrow/array.h"
#include "cc/core/base/status.h"

namespace dataops::arrow {

// What stands behind a stream. Its calls come one at a time, on any thread.
class BatchSource {
 public:
  virtual ~BatchSource() = default;

  // Leaves `batch` empty at the end. After the end or an error, the source is destroyed.
  virtual Status Next(std::optional<Array>* batch) = 0;
};

// If these throw std::bad_alloc, `out` is as it was.
void Export(const Field& field, ArrowSchema* out);
void Export(Array array, ArrowArray* out);
// The stream repeats its first error for ever, so that none can be taken for the end.
void Export(Field schema, std::unique_ptr<BatchSource> source, ArrowArrayStream* out);

}  // namespace dataops::arrow

#endif  // CC_CORE_ARROW_EXPORT_H_
