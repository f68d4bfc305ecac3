// Read buffers. Records are views into them, so they are shared and counted.
#ifndef CC_CORE_BASE_BLOCK_H_
#define CC_CORE_BASE_BLOCK_H_

#include <cstddef>
#include <memory>
#include <string_view>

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

// Puts a NUL behind `bytes`. That place must lie in a block, and be of no more use to anybody.
inline void TerminateInPlace(std::string_view bytes) {
  const_cast<char*>(bytes.data())[bytes.size()] = '\0';
}

}  // namespace dataops

#endif  // CC_CORE_BASE_BLOCK_H_
