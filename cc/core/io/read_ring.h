// Many small reads in one system call, through io_uring. Entering the kernel costs a third of a
// small read, and reads that miss the page cache all start at once.
#ifndef CC_CORE_IO_READ_RING_H_
#define CC_CORE_IO_READ_RING_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

struct io_uring_params;
struct io_uring_sqe;

namespace dataops {

struct ReadRequest {
  uint64_t offset = 0;
  size_t size = 0;
  char* out = nullptr;
  size_t read = 0;  // So far.
};

// For one thread at a time.
class ReadRing {
 public:
  ReadRing();
  ~ReadRing();
  ReadRing(const ReadRing&) = delete;
  ReadRing& operator=(const ReadRing&) = delete;

  // Reads what is at hand without waiting, which is nothing where the kernel, a sandbox or the file
  // system refuses. The caller reads the rest in the usual way, and so learns of any error.
  void ReadCached(int descriptor, std::vector<ReadRequest>* requests);

 private:
  bool Submit(int descriptor, ReadRequest* requests, unsigned count);
  unsigned* Field(unsigned offset) const { return reinterpret_cast<unsigned*>(queues_ + offset); }

  const std::unique_ptr<io_uring_params> layout_;
  int ring_ = -1;
  size_t queues_bytes_ = 0;
  char* queues_ = nullptr;
  io_uring_sqe* entries_ = nullptr;
  bool usable_ = false;
};

}  // namespace dataops

#endif  // CC_CORE_IO_READ_RING_H_
