#include "cc/core/format/compression.h"

#include <strings.h>

#include <algorithm>

#include "cc/core/format/decoder.h"
#include "cc/core/format/framing.h"
#include "cc/core/format/other_formats.h"
#include "cc/core/format/snappy_decoder.h"

namespace dataops {
namespace {

using namespace std::string_view_literals;

bool StartsWith(std::string_view bytes, std::string_view prefix) {
  return bytes.substr(0, prefix.size()) == prefix;
}

// One record length in 500 passes for a ZLIB header, and so does some text. Where the bytes could
// be either, a ZLIB stream is the one that decompresses.
bool StartsZlibFile(std::string_view head) {
  if (!StartsMember(Compression::kZlib, head)) return false;
  const bool resembles_length =
      head.size() >= 8 && std::count(head.begin() + 3, head.begin() + 8, '\0') >= 4;
  if (!resembles_length) return head.size() < kHeaderBytes || !IsText(head);
  const std::unique_ptr<Decoder> decoder = MakeDecoder(Compression::kZlib, {0});
  decoder->StartMember();
  char out[kHeadBytes];
  for (;;) {
    const Decoder::Progress progress = decoder->Decode(head, out, sizeof out);
    if (progress.error != nullptr || !progress.paused) return progress.error == nullptr;
    head = {head.data() + progress.consumed, head.size() - progress.consumed};
  }
}

bool StartsZstdFrame(std::string_view bytes) {
  const bool is_skippable =
      (bytes[0] & 0xf0) == 0x50 && StartsWith("\x2a\x4d\x18"sv, bytes.substr(1, 3));
  return is_skippable || StartsWith("\x28\xb5\x2f\xfd"sv, bytes.substr(0, 4));
}

std::optional<Compression> Recognize(std::string_view head) {
  if (head.size() >= kHeaderBytes && HeaderIsIntact(head.data())) return Compression::kNone;
  if (StartsMember(Compression::kGzip, head)) return Compression::kGzip;
  if (head.size() >= 4 && StartsZstdFrame(head)) return Compression::kZstd;
  if (StartsZlibFile(head)) return Compression::kZlib;
  if (head == kEmptyHadoopGroup) return Compression::kHadoopSnappy;
  std::string_view first_group = head;
  while (StartsWithEmptyHadoopGroup(first_group))
    first_group.remove_prefix(kEmptyHadoopGroup.size());
  if (StartsSnappyMember(Compression::kHadoopSnappy, first_group, kLongestUsualSnappyBlock))
    return Compression::kHadoopSnappy;
  if (StartsSnappyMember(Compression::kSnappy, head, kLongestUsualSnappyBlock))
    return Compression::kSnappy;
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
  if (compression == Compression::kZstd) return StartsZstdFrame(bytes);
  if (IsSnappy(compression)) return StartsSnappyMember(compression, bytes, 256 << 10);
  const unsigned method = Load<uint8_t>(&bytes[0]), flags = Load<uint8_t>(&bytes[1]);
  constexpr unsigned kPresetDictionary = 0x20;
  return (method & 0x8f) == 0x08 && !(flags & kPresetDictionary) &&
         (method * 256 + flags) % 31 == 0;
}

Status DetectCompression(const std::string& path, std::string_view head,
                         std::optional<Compression> declared, Compression* compression) {
  const std::optional<Compression> found = Recognize(head);
  if (declared && found && declared != found && !(IsSnappy(*declared) && IsSnappy(*found))) {
    return Error(Code::kDataLoss, path, ": record 0 at byte 0: the file has ",
                 found == Compression::kNone ? "no" : CompressionName(*found),
                 " compression, but compression_type is \"", CompressionName(*declared), "\"");
  }
  *compression = found.value_or(declared.value_or(Compression::kNone));
  return {};
}

}  // namespace dataops
