// Keeps the blocks of decoded batches that the consumer has dropped, for the Loader's next batches.
//
// Such blocks are too large for the pool that all blocks share, and the kernel's zeroing of fresh
// pages took a tenth as long as decoding JPEGs into them.
#ifndef CC_CORE_BASE_BLOCK_RECYCLER_H_
#define CC_CORE_BASE_BLOCK_RECYCLER_H_

#include <cstdint>
#include <memory>

#include "cc/core/base/block.h"

namespace dataops {

// Thread-safe. Its blocks may outlive it.
class BlockRecycler {
 public:
  BlockRecycler();

  // Throws std::bad_alloc.
  BlockRef Allocate(size_t size);

  // How much it may keep, which is nothing at first. It frees what exceeds that.
  void SetLimit(uint64_t bytes);

 private:
  struct Spares;

  std::shared_ptr<Spares> spares_;
};

}  // namespace dataops

#endif  // CC_CORE_BASE_BLOCK_RECYCLER_H_
