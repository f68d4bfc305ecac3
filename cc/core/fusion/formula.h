// A chain of TensorFlow's ops on the large tensors of one record, computed with no tensors between
// them. The kernel of ComputeRows evaluates it for each row, straight into the batch.
//
// A line names an operation, then its inputs, and behind a colon its attributes. The formula's own
// inputs are numbered first, and then the lines. With a string and a shape as inputs 0 and 1,
//
//   decode_raw 0 : 4
//   reshape 2 1 :
//   cast 3 : 1
//
// makes floats of bytes as value 4, in one pass. SavedModels hold such lines, so their meaning may
// never change.
//
// Where a record is bad or unusual, the error is kUnimplemented: the caller then runs the ops
// themselves, which give the right result or the right error.
#ifndef CC_CORE_FUSION_FORMULA_H_
#define CC_CORE_FUSION_FORMULA_H_

#include <string>
#include <vector>

#include "cc/core/fusion/call.h"

namespace dataops::fusion {

class Formula {
 public:
  static Status Parse(const std::vector<std::string>& lines, size_t inputs, Formula* formula);

  size_t values() const { return inputs_ + lines_.size(); }
  // Whose numbers it takes to find the shapes of all values, and the numbers of `wanted`.
  std::vector<bool> NeededFor(const std::vector<size_t>& wanted) const;

 private:
  friend class Evaluator;

  enum class Takes { kNumbers, kText, kAnything };
  struct Line {
    const Operator* op = nullptr;
    Takes takes = Takes::kNumbers;
    std::vector<size_t> inputs;
    std::vector<int64_t> numbers;
  };

  size_t inputs_ = 0;
  std::vector<Line> lines_;
};

// For one thread, and one record at a time. Its methods throw std::bad_alloc.
class Evaluator {
 public:
  // Of the values that are not `needed` it finds only the shapes, and so decodes no such image.
  Evaluator(const Formula& formula, const std::vector<bool>& needed);

  // The caller sets the inputs before each Run, and reads the others after it.
  Value& operator[](size_t number) { return values_[number]; }

  Status Run();
  Status Write(size_t number, char* out);

 private:
  const Formula& formula_;
  const std::vector<bool>& needed_;
  std::vector<Value> values_;
  Call call_;
};

}  // namespace dataops::fusion

#endif  // CC_CORE_FUSION_FORMULA_H_
