#include "cc/core/format/compression.h"

#include <strings.h>

#include <algorithm>

#include "cc/core/format/framing.h"

namespace dataops {
namespace {

using namespace std::string_view_literals;

bool StartsWith(std::string_view bytes, std::string_view prefix) {
  return bytes.substr(0, prefix.size()) == prefix;
}

// One record length in 500 passes for a ZLIB header. When its checksum is damaged, the zeros in
// its upper bytes still give it away.
bool ResemblesLength(std::string_view head) {
  constexpr auto kEmptyZlibBody = "\x03\0\0\0\0\x01"sv;
  return head.size() >= 8 && head.substr(2, 6) != kEmptyZlibBody &&
         std::count(head.begin() + 3, head.begin() + 8, '\0') >= 4;
}

std::optional<Compression> Recognize(std::string_view head) {
  if (head.size() == kHeaderBytes && HeaderIsIntact(head.data())) return Compression::kNone;
  if (StartsMember(Compression::kGzip, head)) return Compression::kGzip;
  if (StartsMember(Compression::kZlib, head) && !ResemblesLength(head)) return Compression::kZlib;
  return std::nullopt;
}

}  // namespace

const char* CompressionName(Compression compression) {
  constexpr const char* kNames[] = {"", "GZIP", "ZLIB"};
  return kNames[static_cast<int>(compression)];
}

Status ParseCompression(std::string_view name, Compression* compression) {
  for (const Compression known : {Compression::kNone, Compression::kGzip, Compression::kZlib}) {
    const std::string_view spelling = CompressionName(known);
    if (name.size() == spelling.size() &&
        strncasecmp(name.data(), spelling.data(), name.size()) == 0) {
      *compression = known;
      return {};
    }
  }
  return Error(Code::kInvalidArgument, "unknown compression_type \"", name,
               "\": use \"\", \"GZIP\" or \"ZLIB\"");
}

bool StartsMember(Compression compression, std::string_view bytes) {
  if (bytes.size() < 2) return false;
  if (compression == Compression::kGzip) return StartsWith("\x1f\x8b\x08"sv, bytes.substr(0, 3));
  const unsigned method = Load<uint8_t>(&bytes[0]), flags = Load<uint8_t>(&bytes[1]);
  constexpr unsigned kPresetDictionary = 0x20;
  return (method & 0x8f) == 0x08 && !(flags & kPresetDictionary) &&
         (method * 256 + flags) % 31 == 0;
}

Status DetectCompression(const File& file, std::optional<Compression> declared,
                         Compression* compression) {
  char head[kHeaderBytes];
  size_t size = 0;
  DATAOPS_RETURN_IF_ERROR(file.Read(0, std::min(sizeof head, file.size()), head, &size));
  const std::optional<Compression> found = Recognize({head, size});
  if (declared && found && declared != found) {
    return Error(Code::kDataLoss, file.path(), ": record 0 at byte 0: the file has ",
                 found == Compression::kNone ? "no" : CompressionName(*found),
                 " compression, but compression_type is \"", CompressionName(*declared), "\"");
  }
  *compression = declared.value_or(found.value_or(Compression::kNone));
  return {};
}

std::string GuessForeignFormat(std::string_view head) {
  constexpr std::pair<std::string_view, const char*> kSignatures[] = {
      {"PAR1", "Parquet"},
      {"\x28\xb5\x2f\xfd", "zstd"},
      {"version https://git-lfs", "a Git LFS pointer; `git lfs pull` fetches the data"},
      {"PK\x03\x04", "a ZIP archive"},
      {"BZh", "bzip2"},
      {"\xfd\x37zXZ", "xz"},
      {"ARROW1", "Arrow"},
      {"Obj\x01", "Avro"},
      {"\x89HDF", "HDF5"},
      {"\x93NUMPY", "a NumPy array"},
      {"{\"", "JSON"},
      {"{\n", "JSON"},
      {"[{", "JSON"},
      {"[\n", "JSON"},
  };
  for (const auto& [signature, format] : kSignatures) {
    if (StartsWith(head, signature)) return format;
  }
  return "";
}

}  // namespace dataops
