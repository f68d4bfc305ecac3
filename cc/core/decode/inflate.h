// Inflates a whole zlib stream in one call, for PNG images and for arrays.
#ifndef CC_CORE_DECODE_INFLATE_H_
#define CC_CORE_DECODE_INFLATE_H_

#include <libdeflate.h>

#include <memory>
#include <new>
#include <string_view>

namespace dataops::decode {

enum class Inflated { kOk, kNeedsRoom, kCorrupt };

// Checks the stream's checksum. Throws std::bad_alloc.
inline Inflated InflateZlib(std::string_view stream, void* out, size_t room, size_t* size) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (inflater == nullptr) throw std::bad_alloc();
  size_t used = 0;
  const libdeflate_result result = libdeflate_zlib_decompress_ex(
      inflater.get(), stream.data(), stream.size(), out, room, &used, size);
  if (result == LIBDEFLATE_INSUFFICIENT_SPACE) return Inflated::kNeedsRoom;
  return result == LIBDEFLATE_SUCCESS && used == stream.size() ? Inflated::kOk : Inflated::kCorrupt;
}

}  // namespace dataops::decode

#endif  // CC_CORE_DECODE_INFLATE_H_
