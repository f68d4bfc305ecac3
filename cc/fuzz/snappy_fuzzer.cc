// Reads Snappy in both framings, and compares with a plain parser of the same bytes.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>

#include "cc/tests/fake_files.h"

namespace dataops {
namespace {

void Require(bool holds) {
  if (!holds) std::abort();
}

struct Decompressed {
  std::string bytes;  // Up to the first fault.
  bool is_whole = false;
};

Decompressed Parse(std::string_view file, bool has_groups) {
  Decompressed out;
  const auto take_size = [&](uint64_t* size) {
    if (file.size() < 4) return false;
    *size = __builtin_bswap32(Load<uint32_t>(file.data()));
    file.remove_prefix(4);
    return true;
  };
  for (size_t empty_groups = 0; !file.empty();) {
    uint64_t left = 0, compressed = 0;
    const std::string_view group = file;
    if (has_groups && !take_size(&left)) return out;
    empty_groups = has_groups && left == 0 ? empty_groups + 1 : 0;
    if (empty_groups > kMostEmptyHadoopGroups) return out;
    if (empty_groups > 0) {
      // Stray zeros before a group are a fault.
      const auto starts = [&](size_t at) {
        return StartsMember(Compression::kHadoopSnappy, group.substr(at));
      };
      if (!starts(4) && (starts(1) || starts(2) || starts(3))) return out;
      continue;
    }
    do {
      std::string block;
      if (!take_size(&compressed) || compressed > file.size() ||
          !snappy::IsValidCompressedBuffer(file.data(), compressed) ||
          !snappy::Uncompress(file.data(), compressed, &block) ||
          compressed > snappy::MaxCompressedLength(block.size()) ||
          (has_groups && block.size() > left)) {
        return out;
      }
      file.remove_prefix(compressed);
      out.bytes += block;
      left -= has_groups ? block.size() : 0;
    } while (left > 0);
  }
  out.is_whole = true;
  return out;
}

// It reads on after the first fault, to try the search for members.
Decompressed Decompress(const std::string& file, Compression framing, size_t input_bytes,
                        size_t room) {
  const auto read = [&](uint64_t offset, size_t size, char* out, size_t* count) {
    *count = file.copy(out, size, offset);
    return Status();
  };
  Decompressor stream(file.size(), read, framing, {kDefaultMaxRecordBytes, /*finds_points=*/true},
                      input_bytes, {});
  Decompressed out{"", true};
  std::vector<char> buffer(room);
  for (Decompressor::Output output; !output.ends_file;) {
    Require(stream.Read(buffer.data(), room, &output).ok());
    if (out.is_whole) out.bytes.append(buffer.data(), output.size);
    out.is_whole &= output.fault.empty();
  }
  return out;
}

void Fuzz(FuzzedDataProvider input) {
  const bool has_groups = input.ConsumeBool();
  const size_t input_bytes = input.ConsumeIntegralInRange(1, 300);
  const size_t room = input.ConsumeIntegralInRange(1, 300);
  std::string file;
  while (input.remaining_bytes() > 0) {
    const std::string bytes = input.ConsumeRandomLengthString();
    if (input.ConsumeBool()) {
      file += bytes;
    } else {
      if (has_groups) file += BigEndian(bytes.size());
      file += SnappyBlocks(bytes, input.ConsumeIntegralInRange(1, 200));
    }
    if (!file.empty() && input.ConsumeIntegralInRange(0, 3) == 1)
      file[input.ConsumeIntegralInRange<size_t>(0, file.size() - 1)] =
          input.ConsumeIntegral<char>();
  }
  const Compression framing = has_groups ? Compression::kHadoopSnappy : Compression::kSnappy;
  const Decompressed expected = Parse(file, has_groups);
  const Decompressed found = Decompress(file, framing, input_bytes, room);
  Require(found.is_whole == expected.is_whole && found.bytes == expected.bytes);
  Require(ScanAll(file, Reading(2 * input_bytes + 16)).contiguous);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Fuzz({data, size});
  return 0;
}

}  // namespace dataops
