#include "cc/core/io/fingerprint.h"

#include <algorithm>

#include "cc/core/base/bytes.h"
#include "cc/core/base/random.h"

namespace dataops {

namespace {

constexpr uint64_t kSamples = 8, kSampleBytes = 8 << 10, kChains = 4;

}  // namespace

Sampler::Sampler(uint64_t size)
    : size_(size),
      sample_bytes_(size > kSamples * kSampleBytes ? kSampleBytes : size),
      samples_(sample_bytes_ < size ? kSamples : 1),
      bytes_(samples_.size() * sample_bytes_, '\0') {
  for (size_t i = 0; i < samples_.size(); ++i)
    samples_[i].offset = Scale(size - sample_bytes_, i, kSamples - 1);
}

void Sampler::Offer(uint64_t offset, std::string_view bytes) {
  for (size_t i = 0; i < samples_.size(); ++i) {
    Sample& sample = samples_[i];
    const uint64_t first = std::max(offset, sample.offset);
    const uint64_t last = std::min(offset + bytes.size(), sample.offset + sample_bytes_);
    if (first >= last) continue;
    const size_t begin = first - sample.offset, end = last - sample.offset;
    const std::lock_guard lock(mutex_);
    bytes.copy(&bytes_[i * sample_bytes_ + begin], end - begin, first - offset);
    if (begin <= sample.known_front) sample.known_front = std::max(sample.known_front, end);
    if (end + sample.known_back >= sample_bytes_)
      sample.known_back = std::max(sample.known_back, sample_bytes_ - begin);
  }
}

Status Sampler::Finish(const File& file, Fingerprint* fingerprint) {
  const std::lock_guard lock(mutex_);
  std::string bytes = bytes_;
  for (size_t i = 0; i < samples_.size(); ++i) {
    if (samples_[i].known_front + samples_[i].known_back >= sample_bytes_) continue;
    DATAOPS_RETURN_IF_ERROR(
        file.ReadExactly(samples_[i].offset, sample_bytes_, &bytes[i * sample_bytes_]));
  }
  bytes.append(-bytes.size() % (8 * kChains), '\0');
  // Independent chains hide the latency of Mix.
  uint64_t chains[kChains] = {};
  for (size_t i = 0; i < bytes.size(); i += 8 * kChains) {
    for (size_t chain = 0; chain < kChains; ++chain) {
      chains[chain] = Mix((chains[chain] + kGoldenRatio) ^ Load<uint64_t>(&bytes[i + 8 * chain]));
    }
  }
  *fingerprint = {size_, size_};
  for (const uint64_t chain : chains) fingerprint->hash = HashPair(fingerprint->hash, chain);
  return {};
}

Status TakeFingerprint(const File& file, uint64_t size, Fingerprint* fingerprint) {
  return Sampler(size).Finish(file, fingerprint);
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
