#include "cc/kernels/strings/scalar_packer.h"

#include <new>

#include "cc/core/base/limits.h"
#include "cc/kernels/strings/record_tensors.h"
#include "cc/kernels/strings/tstring_store.h"
#include "tensorflow/core/framework/allocation_description.pb.h"

namespace dataops {
namespace {

constexpr size_t kSlabBytes = 128 << 10;
// One record that is kept, as behind a filter and a cache, keeps its whole slab. So packing stops
// early, which also leaves most of the limit on pinned memory to batches.
size_t MaxPinnedBytes() { return LimitOf(Memory::kPinned) / 4; }

class PackedBuffer final : public tf::TensorBuffer {
 public:
  PackedBuffer() : TensorBuffer(&value) {}

  size_t size() const override { return sizeof value; }
  TensorBuffer* root_buffer() override { return this; }
  void FillAllocationDescription(tf::AllocationDescription* description) const override {
    description->set_requested_bytes(size());
  }

  // The slab's BlockPin* stands right before the buffer, where it outlasts the destructor.
  static void operator delete(void* buffer) { static_cast<BlockPin**>(buffer)[-1]->Release(); }

  tstring value;
};

constexpr size_t kHeadBytes = sizeof(BlockPin*) + sizeof(PackedBuffer);
static_assert(alignof(PackedBuffer) == alignof(BlockPin*));

}  // namespace

absl::Status ScalarPacker::Append(const RecordBatch& batch, std::vector<Tensor>* element) {
  const std::string_view record = batch.records.front();
  const size_t text_bytes = FitsInline(record) ? 0 : record.size() + 1;
  const size_t bytes = kHeadBytes + text_bytes + -text_bytes % alignof(PackedBuffer);
  if (record.size() >= kSmallestPinnedAlone || (bytes > room_ && !TakeSlab())) {
    return ToScalar(batch, &element->emplace_back());
  }
  new (free_) BlockPin*(slab_->NewReference());
  auto* const buffer = new (free_ + sizeof(BlockPin*)) PackedBuffer;
  if (FitsInline(record)) {
    StoreInline(record, &buffer->value);
  } else {
    char* const text = free_ + kHeadBytes;
    text[record.copy(text, record.size())] = '\0';
    slab_->StoreView({text, record.size()}, &buffer->value);
  }
  free_ += bytes;
  room_ -= bytes;
  element->emplace_back(tf::DT_STRING, tf::TensorShape(),
                        tf::core::RefCountPtr<tf::TensorBuffer>(buffer));
  return absl::OkStatus();
}

bool ScalarPacker::TakeSlab() {
  if (!BlockPin::Fits(kSlabBytes, MaxPinnedBytes())) return false;
  const auto take = [this] {
    const auto block = std::make_shared<Block>(kSlabBytes);
    slab_ = BlockPin::Create({block}, kSlabBytes);
    free_ = block->data();
    room_ = kSlabBytes;
    return Status();
  };
  return CatchOutOfMemory(take).ok();
}

}  // namespace dataops
