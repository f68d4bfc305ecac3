// The descriptors of local files, which the process keeps within its limit.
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

// Keeps a descriptor until another file needs its place, whichever reader that belongs to. So idle
// readers take none from busy ones. Thread-safe.
class CachedDescriptor {
 public:
  CachedDescriptor() = default;
  ~CachedDescriptor();
  CachedDescriptor(const CachedDescriptor&) = delete;
  CachedDescriptor& operator=(const CachedDescriptor&) = delete;

  DescriptorRef Get() const;  // Null if it had to go.
  void Keep(DescriptorRef descriptor);

 private:
  struct Table;

  DescriptorRef Leave(Table& table);

  // Guarded by the table's mutex.
  DescriptorRef descriptor_;
  size_t place_ = 0;
};

}  // namespace dataops

#endif  // CC_CORE_IO_DESCRIPTOR_H_
