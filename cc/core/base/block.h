// The buffers that files are read into. Records are views of them, so they are reference-counted.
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

// Overwrites the byte after `bytes` with a NUL. It must be an unused byte of a block.
inline void TerminateInPlace(std::string_view bytes) {
  const_cast<char*>(bytes.data())[bytes.size()] = '\0';
}

}  // namespace dataops

#endif  // CC_CORE_BASE_BLOCK_H_
