// The file descriptors of local files, of which the process keeps at most OpenFileLimit() open.
#ifndef CC_CORE_IO_DESCRIPTOR_H_
#define CC_CORE_IO_DESCRIPTOR_H_

#include <memory>

namespace dataops {

// Closed once nobody holds it.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number() const { return number_; }

 private:
  const int number_;
};

using DescriptorRef = std::shared_ptr<const Descriptor>;

// One file's entry in a cache that all readers share, so that idle readers take no descriptors from
// busy ones. When the cache is full, a random entry is evicted. Thread-safe.
class CachedDescriptor {
 public:
  CachedDescriptor() = default;
  ~CachedDescriptor();
  CachedDescriptor(const CachedDescriptor&) = delete;
  CachedDescriptor& operator=(const CachedDescriptor&) = delete;

  DescriptorRef Get() const;  // Null if it was evicted.
  void Keep(DescriptorRef descriptor);

 private:
  struct Table;

  DescriptorRef Evict(Table& table);

  // Guarded by the table's mutex.
  DescriptorRef descriptor_;
  size_t index_ = 0;
};

}  // namespace dataops

#endif  // CC_CORE_IO_DESCRIPTOR_H_
