// Runs a local file's adjacent reads in order, and others at the same time. Reads of [0, 1), [1, 2)
// and [8, 9) MiB make two chains: one I/O thread does the first two, and another the third.
#ifndef CC_CORE_IO_READ_CHAINS_H_
#define CC_CORE_IO_READ_CHAINS_H_

#include <deque>
#include <list>
#include <memory>
#include <mutex>

#include "cc/core/io/file.h"

namespace dataops {

// For storage that reads ahead by itself once it sees a sequence, and is slower without.
// Thread-safe.
class ReadChains {
 public:
  // One sequence cannot keep a fast disk busy, so a long one is run as several.
  static constexpr uint64_t kLongestChain = 16 << 20;

  // Does one read on an I/O thread.
  using Perform = Status (*)(RangeRead&);

  explicit ReadChains(Perform perform) : shared_(std::make_shared<Shared>(perform)) {}

  void Start(const RangeReadRef& read) const;

 private:
  struct Chain {
    std::deque<std::weak_ptr<RangeRead>> reads;
    uint64_t begin = 0, end = 0;
  };

  struct Shared {
    explicit Shared(Perform perform) : perform(perform) {}

    const Perform perform;
    std::mutex mutex;
    std::list<Chain> chains;
  };

  static bool Submit(const std::shared_ptr<Shared>& shared, std::list<Chain>::iterator chain);
  static void Run(const std::shared_ptr<Shared>& shared, std::list<Chain>::iterator chain);

  const std::shared_ptr<Shared> shared_;  // With the threads.
};

}  // namespace dataops

#endif  // CC_CORE_IO_READ_CHAINS_H_
