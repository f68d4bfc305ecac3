#include "cc/core/format/compression.h"

#include <strings.h>

#include <algorithm>

#include "cc/core/format/foreign.h"
#include "cc/core/format/framing.h"
#include "cc/core/format/inflater.h"

namespace dataops {
namespace {

using namespace std::string_view_literals;

bool StartsWith(std::string_view bytes, std::string_view prefix) {
  return bytes.substr(0, prefix.size()) == prefix;
}

// One record length in 500 passes for a ZLIB header, and so does some text. Where the bytes could
// be either, a ZLIB stream is the one that inflates.
bool StartsZlibFile(std::string_view head) {
  if (!StartsMember(Compression::kZlib, head)) return false;
  const bool resembles_length =
      head.size() >= 8 && std::count(head.begin() + 3, head.begin() + 8, '\0') >= 4;
  if (!resembles_length) return head.size() < kHeaderBytes || !IsText(head);
  Inflater inflater(Compression::kZlib);
  inflater.StartMember();
  char out[kHeadBytes];
  return inflater.Inflate(head.data(), head.size(), out, sizeof out).complaint == nullptr;
}

std::optional<Compression> Recognize(std::string_view head) {
  if (head.size() >= kHeaderBytes && HeaderIsIntact(head.data())) return Compression::kNone;
  if (StartsMember(Compression::kGzip, head)) return Compression::kGzip;
  if (StartsZlibFile(head)) return Compression::kZlib;
  return std::nullopt;
}

}  // namespace

const char* CompressionName(Compression compression) {
  constexpr const char* kNames[] = {"", "GZIP", "ZLIB", "ZSTD", "SNAPPY", "SNAPPY"};
  return kNames[static_cast<int>(compression)];
}

Status ParseCompression(std::string_view name, Compression* compression) {
  for (int number = 0; number <= static_cast<int>(Compression::kLast); ++number) {
    const auto known = static_cast<Compression>(number);
    const std::string_view spelling = CompressionName(known);
    if (name.size() == spelling.size() &&
        strncasecmp(name.data(), spelling.data(), name.size()) == 0) {
      *compression = known;
      return {};
    }
  }
  return Error(Code::kInvalidArgument, "unknown compression_type \"", name,
               "\": use \"\", \"GZIP\", \"ZLIB\", \"ZSTD\" or \"SNAPPY\"");
}

bool StartsMember(Compression compression, std::string_view bytes) {
  if (bytes.size() < 2) return false;
  if (compression == Compression::kGzip) return StartsWith("\x1f\x8b\x08"sv, bytes.substr(0, 3));
  const unsigned method = Load<uint8_t>(&bytes[0]), flags = Load<uint8_t>(&bytes[1]);
  constexpr unsigned kPresetDictionary = 0x20;
  return (method & 0x8f) == 0x08 && !(flags & kPresetDictionary) &&
         (method * 256 + flags) % 31 == 0;
}

Status DetectCompression(const std::string& path, std::string_view head,
                         std::optional<Compression> declared, Compression* compression) {
  const std::optional<Compression> found = Recognize(head);
  if (declared && found && declared != found) {
    return Error(Code::kDataLoss, path, ": record 0 at byte 0: the file has ",
                 found == Compression::kNone ? "no" : CompressionName(*found),
                 " compression, but compression_type is \"", CompressionName(*declared), "\"");
  }
  *compression = declared.value_or(found.value_or(Compression::kNone));
  return {};
}

}  // namespace dataops
