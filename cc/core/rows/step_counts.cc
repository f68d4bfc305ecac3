#include "cc/core/rows/step_counts.h"

#include <algorithm>
#include <cstring>

#include "cc/core/base/bytes.h"
#include "cc/core/base/random.h"
#include "cc/core/rows/row_spec.h"

namespace dataops::rows {
namespace {

constexpr std::string_view kStepFileMagic = "DOPSTEPS";
constexpr uint64_t kStepFileVersion = 1;

}  // namespace

uint64_t DigestOf(const StepCounts& counts) {
  uint64_t sum = 0, place = 0;
  for (const uint32_t count : counts) sum += Mix((place += kGoldenRatio) ^ count);
  return HashPair(counts.size(), sum);
}

std::string EncodeStepFile(const StepCounts& counts) {
  std::string bytes(kStepFileMagic);
  Append(&bytes, kStepFileVersion);
  Append(&bytes, DigestOf(counts));
  for (const uint32_t count : counts) Append(&bytes, count);
  return bytes;
}

std::optional<StepCounts> DecodeStepFile(std::string_view bytes) {
  if (bytes.size() < kStepFileHeaderBytes || bytes.size() % sizeof(uint32_t) != 0 ||
      bytes.substr(0, 8) != kStepFileMagic || Load<uint64_t>(&bytes[8]) != kStepFileVersion)
    return std::nullopt;
  const std::string_view body = bytes.substr(kStepFileHeaderBytes);
  StepCounts counts(body.size() / sizeof(uint32_t));
  if (!body.empty()) std::memcpy(counts.data(), body.data(), body.size());
  const auto is_valid = [](uint32_t count) { return count <= kMaxSteps || IsBad(count); };
  if (DigestOf(counts) != Load<uint64_t>(&bytes[16]) ||
      !std::all_of(counts.begin(), counts.end(), is_valid))
    return std::nullopt;
  return counts;
}

}  // namespace dataops::rows
