#include "cc/core/base/block_recycler.h"

#include <array>
#include <atomic>
#include <mutex>
#include <utility>

#include "cc/core/base/process.h"

namespace dataops {

struct BlockRecycler::Spares {
  // Takes the block if there is room.
  void Offer(std::unique_ptr<Block>& block) {
    if (generation != ForkGeneration()) return;  // The lock may belong to a thread of the parent.
    const std::lock_guard lock(mutex);
    for (std::unique_ptr<Block>& spare : blocks) {
      if (spare || bytes + block->capacity() > limit) continue;
      bytes += block->capacity();
      spare = std::move(block);
      return;
    }
  }

  std::unique_ptr<Block> Take(size_t size) {
    const std::lock_guard lock(mutex);
    for (std::unique_ptr<Block>& spare : blocks) {
      if (!spare || spare->capacity() < size || spare->capacity() / 2 > size) continue;
      bytes -= spare->capacity();
      return std::move(spare);
    }
    return nullptr;
  }

  const uint64_t generation = ForkGeneration();
  std::mutex mutex;
  std::array<std::unique_ptr<Block>, 8> blocks;  // Of a fixed size, since a deleter must not throw.
  std::atomic<uint64_t> bytes = 0, limit = 0;
};

BlockRecycler::BlockRecycler() : spares_(std::make_shared<Spares>()) {}

BlockRef BlockRecycler::Allocate(size_t size) {
  constexpr size_t kSmallestRecycled = 4 << 20;
  if (size < kSmallestRecycled) return std::make_shared<Block>(size);
  std::unique_ptr<Block> block = spares_->Take(size);
  return BlockRef(block ? block.release() : new Block(size),
                  [weak = std::weak_ptr(spares_)](Block* dropped) {
                    std::unique_ptr<Block> owned(dropped);
                    if (const std::shared_ptr<Spares> spares = weak.lock()) spares->Offer(owned);
                  });
}

void BlockRecycler::SetLimit(uint64_t bytes) {
  spares_->limit = bytes;
  if (spares_->bytes <= bytes) return;
  const std::lock_guard lock(spares_->mutex);
  for (std::unique_ptr<Block>& spare : spares_->blocks) {
    if (spare && spares_->bytes > bytes)
      spares_->bytes -= std::exchange(spare, nullptr)->capacity();
  }
}

}  // namespace dataops
