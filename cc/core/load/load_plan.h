// Everything that determines which records each batch of `load` holds. Python makes one to answer
// `len` and `state_after`, and Loader follows one. It is arithmetic on the manifest and reads no
// file, so any batch can be reached directly:
//
// 1. Schedule gives the batch its positions.
// 2. Mixture gives each position a source, and a position in that source.
// 3. A shuffle maps that to one of the source's records: StripedOrder, InterleavedOrder or just a
//    Permutation.
// 4. The source's Selection maps the record to a slot of the manifest.
//
// For `pack` and `sliding_windows`, positions count rows, and a RowSource takes over at step 3.
#ifndef CC_CORE_LOAD_LOAD_PLAN_H_
#define CC_CORE_LOAD_LOAD_PLAN_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "cc/core/load/mixture.h"
#include "cc/core/load/row_source.h"
#include "cc/core/load/schedule.h"
#include "cc/core/load/striped_order.h"

namespace dataops {

// Graphs store these numbers. kInterleaved is shuffle="window", and kStriped is shuffle=True.
enum class Shuffle { kNone = 0, kGlobal = 1, kInterleaved = 2, kStriped = 3 };

struct OrderOptions {
  Shuffle shuffle = Shuffle::kNone;
  uint64_t seed = 0;
  uint64_t window_bytes = 256 << 20;
  std::string selection = {};        // For Mixture, or for RowSource.
  std::string history = {};          // For FirstEpochRanges.
  bool has_random_features = false;  // Then the seed matters with no shuffle too.
};

// Immutable.
class LoadPlan {
 public:
  static Status Create(std::shared_ptr<const Manifest> manifest, const ScheduleOptions& schedule,
                       const OrderOptions& order, std::shared_ptr<const LoadPlan>* plan);

  const std::shared_ptr<const Manifest>& manifest() const { return manifest_; }
  const Schedule& schedule() const { return schedule_; }
  const OrderOptions& order() const { return order_; }
  const Mixture& mixture() const { return mixture_; }
  const StripedOrder& striped(size_t source) const { return striped_[source]; }  // With kStriped.
  // One for each source of the mixture, if those are rows of `pack` or `sliding_windows`.
  const std::vector<RowSource>& row_sources() const { return row_sources_; }
  bool has_rows() const { return !row_sources_.empty(); }
  bool shuffles_windows() const { return order_.shuffle >= Shuffle::kInterleaved; }

  // A hash of the arguments, without the files.
  uint64_t digest() const { return digest_; }
  // The seed of a source's shuffles.
  uint64_t SeedOf(size_t source) const;

  // The positions of some batches of one epoch, in ascending order. With kInterleaved they are the
  // offsets within the pipeline's range instead.
  std::vector<Range> PositionsOf(Range batches) const;
  // Which rows of the batch each source fills.
  std::vector<SourceRows> RowsOf(uint64_t batch) const {
    return mixture_.Assign(PositionsOf({batch, batch + 1}));
  }
  // The slot of each row, in the orders that need no windows.
  std::vector<uint64_t> SlotsOf(uint64_t batch) const;
  // In those orders, each row's number in the only source, as `select` counts.
  std::vector<uint64_t> NumbersOf(uint64_t batch) const;

  // What each row's random crops and flips are drawn from, given the rows' slots. It follows from
  // the seed, the row's source, that source's pass, and the record's number in the source.
  std::vector<uint64_t> RowSeeds(uint64_t batch, const std::vector<uint64_t>& slots) const;

  // Auto-sharding and tf.data service hand out *units* of work, numbered from 0. A unit is one
  // step, or the steps of one window or compressed file if there are enough of those to share.
  // A unit may be empty. One that begins at Schedule::batches() marks the end.
  Range BatchesOf(uint64_t unit) const;
  bool has_long_units() const { return units_per_epoch_ > 0; }

 private:
  Status SetUp(const ScheduleOptions& schedule);
  Status SetUpSources(uint64_t* size);
  uint64_t Digest() const;
  // Replaces positions of a source with its numbers, in the orders that need no windows.
  void ToNumbers(size_t source, std::vector<uint64_t>* positions) const;
  uint64_t CountUnits() const;

  std::shared_ptr<const Manifest> manifest_;
  Schedule schedule_;
  OrderOptions order_;
  Mixture mixture_;
  std::vector<StripedOrder> striped_;
  std::vector<RowSource> row_sources_;
  RangeList first_epoch_;
  uint64_t digest_ = 0;
  uint64_t units_per_epoch_ = 0;  // 0 if a unit is a step.
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_LOAD_PLAN_H_
