#include "cc/core/format/restart_point.h"

#include <zstd.h>

#include <new>

namespace dataops {

// With zlib, compressing would add a fifth to the time of indexing.
std::string CompressWindow(std::string_view bytes) {
  std::string compressed(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size =
      ZSTD_compress(compressed.data(), compressed.size(), bytes.data(), bytes.size(), 1);
  if (ZSTD_isError(size)) throw std::bad_alloc();
  return compressed.substr(0, size);
}

std::string DecompressWindow(std::string_view compressed) {
  std::string bytes(RestartPoint::kWindowBytes, '\0');
  const size_t size =
      ZSTD_decompress(bytes.data(), bytes.size(), compressed.data(), compressed.size());
  bytes.resize(ZSTD_isError(size) ? 0 : size);
  return bytes;
}

}  // namespace dataops
