#include "cc/core/format/other_formats.h"

#include <algorithm>

#include "cc/core/base/bytes.h"

namespace dataops {

namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view bytes;
  OtherFormat format;
  size_t offset = 0;
};

constexpr Signature kSignatures[] = {
    {"\x28\xb5\x2f\xfd", {"zstd", true}},
    {"\x04\x22\x4d\x18", {"LZ4", true}},
    {"\x02\x21\x4c\x18", {"LZ4", true}},
    {"LZ4Block", {"LZ4", true}},
    {"\xff\x06\0\0sNaPpY"sv, {"Snappy in the framing of .sz files", true}},
    {"\x82SNAPPY\0"sv, {"Snappy in the framing of snappy-java", true}},
    {"\xfd\x37zXZ", {"xz", true}},
    {"\x89LZO\0"sv, {"LZO", true}},
    {"BZh", {"bzip2"}},
    {"\x1f\x8b\x08", {"GZIP"}},
    {"PK\x03\x04", {"a ZIP archive"}},
    {"PK\x05\x06", {"a ZIP archive"}},
    {"ustar", {"a tar archive"}, 257},
    {"7z\xbc\xaf\x27\x1c", {"a 7z archive"}},
    {"Rar!\x1a\x07", {"a RAR archive"}},
    {"PAR1", {"Parquet"}},
    {"ARROW1", {"Arrow"}},
    {"ORC", {"ORC"}},
    {"Obj\x01", {"Avro"}},
    {"SEQ\x06", {"a Hadoop SequenceFile"}},
    {"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f", {"ArrayRecord or Riegeli"}},
    {"SQLite format 3", {"SQLite"}},
    {"\x89HDF", {"HDF5"}},
    {"\x93NUMPY", {"a NumPy array"}},
    {"\x89PNG", {"a PNG image"}},
    {"\xff\xd8\xff", {"a JPEG image"}},
    {"%PDF-", {"a PDF document"}},
    {"version https://git-lfs", {"a Git LFS pointer; `git lfs pull` fetches the data"}},
};

uint64_t BigEndian32(std::string_view bytes) {
  return __builtin_bswap32(Load<uint32_t>(bytes.data()));
}

// Hadoop's framing has no signature. It begins with an uncompressed size and a compressed one.
std::optional<OtherFormat> GuessFromBlockSizes(std::string_view head, uint64_t size) {
  constexpr uint64_t kLargestHadoopBlock = 64 << 20;
  if (head.size() < 16) return std::nullopt;
  const uint64_t uncompressed = BigEndian32(head), compressed = BigEndian32(head.substr(4));
  if (compressed > 0 && compressed + 8 <= size &&
      compressed <= 16 + uncompressed + uncompressed / 255 &&
      uncompressed <= std::min(kLargestHadoopBlock, 255 * compressed)) {
    return {{"LZ4 or LZO, as Hadoop frames them"}};
  }
  return std::nullopt;
}

}  // namespace

bool IsText(std::string_view head) {
  return std::all_of(head.begin(), head.end(), [](uint8_t byte) {
    return byte >= ' ' || (byte >= '\t' && byte <= '\r') || byte == '\x1b';
  });
}

std::optional<OtherFormat> GuessOtherFormat(std::string_view head, uint64_t size) {
  for (const auto& [bytes, format, offset] : kSignatures) {
    if (head.substr(std::min(offset, head.size()), bytes.size()) == bytes)
      return {{format.name, format.is_codec, /*has_signature=*/true}};
  }
  // Fewer bytes may be what is left of a length.
  constexpr size_t kShortestText = 3;
  if (head.size() >= kShortestText && IsText(head)) {
    const size_t first = head.find_first_not_of(" \t\r\n\xef\xbb\xbf");
    const bool is_json = first != head.npos && (head[first] == '{' || head[first] == '[');
    return {{is_json ? "JSON" : "text"}};
  }
  const bool has_mark = head.substr(0, 2) == "\xff\xfe" || head.substr(0, 2) == "\xfe\xff";
  if (has_mark && head.size() >= 8 && head.substr(0, 8).find("\0\0"sv) == head.npos) {
    return {{"UTF-16 text"}};
  }
  return GuessFromBlockSizes(head, size);
}

}  // namespace dataops
