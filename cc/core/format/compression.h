// Tells what kind of bytes a file holds.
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

// Hadoop may end a file with this, and writes nothing else for a partition without records.
inline constexpr std::string_view kEmptyHadoopGroup("\0\0\0\0", 4);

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
