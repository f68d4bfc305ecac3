// Reads through a disk cache whose files are overwritten, rearranged and cut between the reads.
#include <fuzzer/FuzzedDataProvider.h>

#include <fstream>

#include "cc/tests/io/scratch_cache.h"

namespace dataops {
namespace {

void DamageCache(FuzzedDataProvider& input, const ScratchCache& cache) {
  const char* const name =
      input.PickValueInArray<const char*>({"entries", "datasets", "data-0", "data-1"});
  const std::filesystem::path path = cache.files() / name;
  const uint64_t unit = input.PickValueInArray<uint64_t>({1, sizeof(CacheEntry), kCachePageBytes});
  const auto pick_offset = [&] {
    return unit * input.ConsumeIntegralInRange<uint64_t>(0, file_size(path) / unit);
  };
  if (input.ConsumeIntegralInRange(0, 7) == 7) return resize_file(path, pick_offset());
  std::string bytes = input.ConsumeRandomLengthString(200);
  if (bytes.empty()) {  // Valid bytes in the wrong place.
    bytes.resize(unit);
    std::ifstream(path).seekg(pick_offset()).read(bytes.data(), unit);
  }
  std::fstream(path).seekp(pick_offset()).write(bytes.data(), bytes.size());
}

void FuzzCache(FuzzedDataProvider& input) {
  constexpr uint64_t kSize = 5 * kCacheBlockBytes + 77;
  static const CountingObjectRef objects[] = {std::make_shared<CountingObject>("b/a-0", kSize, 1),
                                              std::make_shared<CountingObject>("b/a-0", kSize, 2),
                                              std::make_shared<CountingObject>("b/a-1", kSize),
                                              std::make_shared<CountingObject>("b/c-0", kSize)};
  ScratchCache cache(1 << 20);
  for (int step = 0; step < 20 && input.remaining_bytes() > 0; ++step) {
    const uint64_t offset = input.ConsumeIntegralInRange<uint64_t>(0, kSize + 1);
    const uint64_t size = input.ConsumeIntegralInRange<uint64_t>(0, kSize);
    const uint64_t segment_bytes = kCacheBlockBytes * input.ConsumeIntegralInRange(0, 4);
    if (!ReadsRight(input.PickValueInArray(objects), offset, size, segment_bytes)) std::abort();
    if (input.ConsumeBool()) DamageCache(input, cache);
    if (input.ConsumeBool()) cache.Resize(input.ConsumeIntegralInRange(1, 9) << 20);
  }
}

}  // namespace
}  // namespace dataops

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  dataops::FuzzCache(input);
  return 0;
}
