// Read buffers. Records are views into them, so they are shared and counted.
#ifndef CC_CORE_BASE_BLOCK_H_
#define CC_CORE_BASE_BLOCK_H_

#include <cstddef>
#include <memory>

namespace dataops {

class Block {
 public:
  // At least `size` bytes, from a bounded pool: touching fresh pages costs more than reading into
  // them. Throws std::bad_alloc.
  explicit Block(size_t size);
  ~Block();
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  char* data() const { return data_; }
  size_t capacity() const { return capacity_; }

 private:
  size_t capacity_;
  char* data_;
};

using BlockRef = std::shared_ptr<Block>;

}  // namespace dataops

#endif  // CC_CORE_BASE_BLOCK_H_
