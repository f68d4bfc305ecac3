// Some of a manifest's records, numbered from 0.
#ifndef CC_CORE_LOAD_SELECTION_H_
#define CC_CORE_LOAD_SELECTION_H_

#include <functional>
#include <vector>

#include "cc/core/base/bytes.h"
#include "cc/core/base/random.h"
#include "cc/core/index/manifest.h"
#include "cc/core/load/range.h"

namespace dataops {

// Immutable once it is described.
class Selection {
 public:
  // The selected records of one file; or of all, if they are not in file order.
  struct Portion {
    Range numbers;
    uint64_t bytes = 0;       // An estimate, from the file's average record.
    uint64_t read_bytes = 0;  // With the gaps that a read may cover.
    bool is_compressed = false;

    uint64_t BytesOf(uint64_t records) const { return Scale(bytes, records, numbers.size()); }
  };

  // All records of `files`. The manifest must outlive it.
  Selection(const Manifest& manifest, Range files);

  // Narrows it by the cuts that dataops_records/_select/filters.py writes. If they are malformed,
  // `fields` is not ok() afterwards.
  void ReadCuts(FieldReader* fields);
  // Numbers the records in file order, so that neighbours by number can be read together.
  Status Sort();

  uint64_t size() const { return size_; }
  uint64_t bytes() const;
  const std::vector<Portion>& portions() const { return portions_; }
  size_t PortionOf(uint64_t number) const;

  // Replaces numbers with the manifest's slots.
  void ToSlots(std::vector<uint64_t>* numbers) const;
  uint64_t SlotOf(uint64_t number) const;
  Range NumbersOf(uint64_t slot) const;  // Once it is sorted.

 private:
  using Cut = std::function<void(std::vector<uint64_t>* numbers)>;

  void ReadRuns(FieldReader* fields);
  void ReadList(FieldReader* fields);
  void ReadSample(FieldReader* fields);
  void AddList(std::vector<uint64_t> list);
  void FindPortions();

  const Manifest* manifest_;
  Range files_;
  uint64_t size_;
  bool ascends_ = true;
  std::vector<Cut> cuts_;  // Each leads back to the numbers of the one before it.
  std::vector<Portion> portions_;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_SELECTION_H_
