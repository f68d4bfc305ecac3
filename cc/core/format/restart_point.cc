#include "cc/core/format/restart_point.h"

#include <zstd.h>

#include <new>

namespace dataops {

// With zlib, packing would add a fifth to the time of indexing.
std::string PackWindow(std::string_view bytes) {
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size = ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), 1);
  if (ZSTD_isError(size)) throw std::bad_alloc();
  return packed.substr(0, size);
}

std::string UnpackWindow(std::string_view packed) {
  std::string bytes(RestartPoint::kWindowBytes, '\0');
  const size_t size = ZSTD_decompress(bytes.data(), bytes.size(), packed.data(), packed.size());
  bytes.resize(ZSTD_isError(size) ? 0 : size);
  return bytes;
}

}  // namespace dataops
