// The kinds of compression, and how ReadAhead tells them from a file's first bytes.
#ifndef CC_CORE_FORMAT_COMPRESSION_H_
#define CC_CORE_FORMAT_COMPRESSION_H_

#include <optional>
#include <string>
#include <string_view>

#include "cc/core/base/status.h"

namespace dataops {

// Indexes and graphs store these numbers.
enum class Compression {
  kNone = 0,
  kGzip = 1,
  kZlib = 2,
  kZstd = 3,
  kSnappy = 4,  // As TensorFlow frames it.
  kHadoopSnappy = 5,
  kLast = kHadoopSnappy,
};

inline bool IsSnappy(Compression compression) {
  return compression == Compression::kSnappy || compression == Compression::kHadoopSnappy;
}

// What Hadoop writes for a partition without records, so joined files hold it between groups.
inline constexpr std::string_view kEmptyHadoopGroup("\0\0\0\0", 4);
// More in a row make a page of zeros, which is far more likely to be lost data.
inline constexpr size_t kMostEmptyHadoopGroups = 1023;

inline bool StartsWithEmptyHadoopGroup(std::string_view bytes) {
  return bytes.substr(0, kEmptyHadoopGroup.size()) == kEmptyHadoopGroup;
}

// "", "GZIP", "ZLIB", "ZSTD", or "SNAPPY" for both of its framings.
const char* CompressionName(Compression compression);

// Accepts those names in any letter case.
Status ParseCompression(std::string_view name, Compression* compression);

// Whether two or more `bytes` look like the start of a member. For Snappy that is a guess, which
// takes only blocks of the size that writers use by default.
bool StartsMember(Compression compression, std::string_view bytes);

// Finds the compression of a file from `head`, its first kHeadBytes. If one is `declared` it is
// used, unless the file is clearly of another.
Status DetectCompression(const std::string& path, std::string_view head,
                         std::optional<Compression> declared, Compression* compression);

}  // namespace dataops

#endif  // CC_CORE_FORMAT_COMPRESSION_H_
