// Scans files made of records and raw bytes as the input directs, then damaged by it.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>

#include "cc/tests/fake_files.h"

namespace dataops {
namespace {

void Require(bool holds) {
  if (!holds) std::abort();
}

// Random bytes never have valid checksums, so the input is a recipe.
std::string MakeStream(FuzzedDataProvider& input) {
  std::string stream;
  for (int parts = input.ConsumeIntegralInRange(0, 12); parts > 0; --parts) {
    switch (input.ConsumeIntegralInRange(0, 4)) {
      case 0:
        stream += input.ConsumeRandomLengthString(64);
        break;
      case 1:
        AppendRecord(input.ConsumeRandomLengthString(64), &stream);
        break;
      case 2:
        AppendRecord(std::string(input.ConsumeIntegralInRange(0, 6000), 'r'), &stream);
        break;
      case 3:
        AppendRecord(stream.substr(0, 300), &stream);
        break;
      default:
        Append(&stream, input.ConsumeIntegral<uint64_t>() >> input.ConsumeIntegralInRange(0, 63));
        Append(&stream, Checksum(&stream[stream.size() - 8], 8));
    }
  }
  return stream;
}

void Fuzz(FuzzedDataProvider input) {
  const auto compression = static_cast<Compression>(
      input.ConsumeIntegralInRange(0, static_cast<int>(Compression::kLast)));
  ReadOptions options = Reading(input.ConsumeIntegralInRange(16, 2000));
  options.compression = compression;
  if (input.ConsumeBool()) options.compression.reset();
  if (input.ConsumeBool()) options.scan.max_record_bytes = input.ConsumeIntegralInRange(0, 5000);
  options.scan.finds_points = input.ConsumeBool();
  std::string file;
  for (int members = input.ConsumeIntegralInRange(0, 3); members > 0; --members) {
    file += Compressed(compression, MakeStream(input), input.ConsumeIntegralInRange(0, 1));
  }
  for (int edits = input.ConsumeIntegralInRange(0, 3); edits > 0; --edits) {
    const size_t at = input.ConsumeIntegralInRange<size_t>(0, file.size());
    const size_t removed = input.ConsumeIntegralInRange(0, 40);
    file.replace(at, removed, input.ConsumeRandomLengthString(40));
  }

  const Scanned pieces = ScanAll(file, options);
  Require(pieces.contiguous);
  for (const std::string& record : pieces.records) {
    Require(record.size() <= options.scan.max_record_bytes);
  }
  if (options.compression != Compression::kNone || !pieces.error.ok()) return;
  for (const std::string& record : pieces.records) {
    Require(file.find(Framed({record})) != std::string::npos);
  }
  Require(file.empty() || pieces.slot_ends.back() == file.size());
  options.scan.block_bytes = 1 << 20;
  Require(ScanAll(file, options).slot_ends == pieces.slot_ends);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Fuzz({data, size});
  return 0;
}

}  // namespace dataops
