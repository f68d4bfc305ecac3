#include "cc/core/io/descriptor.h"

#include <unistd.h>

#include <mutex>
#include <vector>

#include "cc/core/base/limits.h"
#include "cc/core/base/process.h"
#include "cc/core/base/random.h"

namespace dataops {

Descriptor::~Descriptor() { close(number_); }

struct CachedDescriptor::Table {
  std::mutex mutex;
  std::vector<CachedDescriptor*> kept;
  Random random{0};
};

CachedDescriptor::~CachedDescriptor() {
  DescriptorRef closing;  // After the lock is gone, since closing may wait.
  Table& table = Inherited<Table>();
  const std::lock_guard lock(table.mutex);
  if (descriptor_) closing = Evict(table);
}

DescriptorRef CachedDescriptor::Get() const {
  const std::lock_guard lock(Inherited<Table>().mutex);
  return descriptor_;
}

void CachedDescriptor::Keep(DescriptorRef descriptor) {
  const size_t limit = OpenFileLimit();
  std::vector<DescriptorRef> closing;
  Table& table = Inherited<Table>();
  const std::lock_guard lock(table.mutex);
  if (descriptor_) return;
  // Shuffled batches sweep over the files, so the least recently used one would be needed soonest.
  while (table.kept.size() >= limit) {
    closing.push_back(table.kept[table.random.Below(table.kept.size())]->Evict(table));
  }
  index_ = table.kept.size();
  table.kept.push_back(this);
  descriptor_ = std::move(descriptor);
}

DescriptorRef CachedDescriptor::Evict(Table& table) {
  table.kept[index_] = table.kept.back();
  table.kept[index_]->index_ = index_;
  table.kept.pop_back();
  return std::move(descriptor_);
}

}  // namespace dataops
