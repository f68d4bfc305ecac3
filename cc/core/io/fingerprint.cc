#include "cc/core/io/fingerprint.h"

#include <algorithm>

#include "cc/core/base/bytes.h"
#include "cc/core/base/random.h"

namespace dataops {

Status TakeFingerprint(const File& file, uint64_t size, Fingerprint* fingerprint) {
  constexpr uint64_t kSamples = 8, kSampleBytes = 8 << 10, kLanes = 4;
  std::string bytes(std::min(size, kSamples * kSampleBytes), '\0');
  if (bytes.size() == size) {
    DATAOPS_RETURN_IF_ERROR(file.ReadExactly(0, size, bytes.data()));
  } else {
    for (uint64_t i = 0; i < kSamples; ++i) {
      const uint64_t offset = Scale(size - kSampleBytes, i, kSamples - 1);
      DATAOPS_RETURN_IF_ERROR(file.ReadExactly(offset, kSampleBytes, &bytes[i * kSampleBytes]));
    }
  }
  bytes.append(-bytes.size() % (8 * kLanes), '\0');
  // Independent lanes hide the latency of Mix.
  uint64_t lanes[kLanes] = {};
  for (size_t i = 0; i < bytes.size(); i += 8 * kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      lanes[lane] = Mix((lanes[lane] + kGoldenRatio) ^ Load<uint64_t>(&bytes[i + 8 * lane]));
    }
  }
  *fingerprint = {size, size};
  for (const uint64_t lane : lanes) fingerprint->hash = HashPair(fingerprint->hash, lane);
  return {};
}

Status CheckFingerprint(const File& file, const Fingerprint& expected, Growth growth,
                        const char* occasion) {
  std::string change = Concat("it had ", expected.size, " bytes and now has ", file.size());
  if (file.size() == expected.size || (growth == Growth::kAllowed && file.size() > expected.size)) {
    Fingerprint found;
    DATAOPS_RETURN_IF_ERROR(TakeFingerprint(file, expected.size, &found));
    if (found == expected) return {};
    change = "its contents differ";
  }
  return Error(Code::kFailedPrecondition, file.path(), ": the file has changed since ", occasion,
               ": ", change);
}

}  // namespace dataops
