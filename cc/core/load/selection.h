// Some of a manifest's records, numbered from 0: the C++ side of `select` and `split`. Mixture has
// one for each source. It starts as all records of some files, and *filters* narrow it down.
//
// Example: of 1,000 records, the filter [100:200] and then the filter [::10] leave 10. Number 3 is
// number 30 of the first filter's result, which is slot 130 of the manifest.
#ifndef CC_CORE_LOAD_SELECTION_H_
#define CC_CORE_LOAD_SELECTION_H_

#include <functional>
#include <utility>
#include <vector>

#include "cc/core/base/bytes.h"
#include "cc/core/base/random.h"
#include "cc/core/index/manifest.h"
#include "cc/core/load/range.h"

namespace dataops {

// The longest gap between wanted records of a plain file that is read rather than skipped.
inline constexpr uint64_t kMaxPlainGap = 16 << 10;

// Immutable once its filters are read. The manifest must outlive it.
class Selection {
 public:
  // The selected records of one file; or of all, if they are not in file order.
  struct FileSpan {
    Range numbers;
    uint64_t bytes = 0;       // An estimate, from the file's average record.
    uint64_t read_bytes = 0;  // With the gaps that would be read or inflated too.

    uint64_t BytesOf(uint64_t records) const { return Scale(bytes, records, numbers.size()); }
  };

  // All records of `files`.
  Selection(const Manifest& manifest, Range files);
  // Just these slots, which ascend.
  Selection(const Manifest& manifest, std::vector<uint64_t> slots);

  // Narrows it by the filters that dataops_records/_select/filters.py writes. If they are
  // malformed, `fields` is not ok() afterwards.
  void ReadFilters(FieldReader* fields);
  // Numbers the records in file order, so that neighbours by number can be read together.
  Status Sort();

  uint64_t size() const { return size_; }
  uint64_t bytes() const { return bytes_; }  // An estimate.
  bool is_sorted() const { return ascends_; }
  bool has_list() const { return has_list_; }  // Whether a filter names records one by one.
  bool IsCompressed(size_t file) const {
    return manifest_->summary(file).compression != Compression::kNone;
  }
  const std::vector<FileSpan>& spans() const { return spans_; }
  size_t SpanOf(uint64_t number) const;
  // Calls `visit` with the part of `numbers` that lies in each span, and with that span.
  template <typename Visit>
  void SplitByFile(Range numbers, Visit&& visit) const {
    for (size_t i = SpanOf(numbers.begin); numbers.size() > 0; ++i) {
      const uint64_t end = std::min(numbers.end, spans_[i].numbers.end);
      visit(Range{std::exchange(numbers.begin, end), end}, spans_[i]);
    }
  }

  // Replaces numbers with the manifest's slots.
  void ToSlots(std::vector<uint64_t>* numbers) const;
  uint64_t SlotOf(uint64_t number) const;
  Range NumbersOf(uint64_t slot) const;  // Needs is_sorted().
  uint64_t NumberBeforeSort(uint64_t number) const {
    return unsorted_.empty() ? number : unsorted_[number];
  }

 private:
  using Filter = std::function<void(std::vector<uint64_t>* numbers)>;

  explicit Selection(uint64_t size) : manifest_(nullptr), size_(size) {}  // Only for its filters.

  void ReadChain(FieldReader* fields, size_t depth);
  void ApplyFilters(std::vector<uint64_t>* numbers) const;
  void ReadRuns(FieldReader* fields);
  void ReadList(FieldReader* fields);
  void ReadSample(FieldReader* fields);
  void ReadMask(FieldReader* fields);
  void ReadParts(FieldReader* fields, size_t depth);
  void AddList(std::vector<uint64_t> list);
  void FindSpans();

  const Manifest* manifest_;
  Range files_;
  uint64_t size_;
  uint64_t bytes_ = 0;
  bool ascends_ = true;
  bool has_list_ = false;
  std::vector<Filter> filters_;  // Each maps its numbers to those of the one before it.
  std::vector<FileSpan> spans_;
  std::vector<uint32_t> unsorted_;  // For NumberBeforeSort.
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_SELECTION_H_
