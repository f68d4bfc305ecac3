#include "cc/core/write/block_codec.h"

#include <zlib.h>
#include <zstd.h>

#include <memory>
#include <new>

#include "cc/core/base/bytes.h"

namespace dataops {

namespace {

using namespace std::string_view_literals;

// With these settings and room for the worst case, the libraries fail only for lack of memory.
void RequireMemory(bool succeeded) {
  if (!succeeded) throw std::bad_alloc();
}

CompressedBlock Deflate(bool gzip, const char* data, size_t size) {
  constexpr int kMemoryLevel = 8;     // zlib's default.
  constexpr size_t kFlushBytes = 16;  // deflateBound does not allow for a flush.
  z_stream stream = {};
  RequireMemory(deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, kMemoryLevel,
                             Z_DEFAULT_STRATEGY) == Z_OK);
  const std::unique_ptr<z_stream, int (*)(z_stream*)> end(&stream, deflateEnd);
  const auto out = std::make_shared<Block>(deflateBound(&stream, size) + kFlushBytes);
  Bytef* const in = reinterpret_cast<Bytef*>(const_cast<char*>(data));
  stream.next_in = in;
  stream.avail_in = size;
  stream.next_out = reinterpret_cast<Bytef*>(out->data());
  stream.avail_out = out->capacity();
  // The flush ends the block on a byte boundary, and leaves the member open.
  RequireMemory(deflate(&stream, Z_SYNC_FLUSH) == Z_OK && stream.avail_out > 0);
  const uint32_t checksum = gzip ? crc32(0, in, size) : adler32(1, in, size);
  return {out, {out->data(), stream.total_out}, size, checksum};
}

CompressedBlock MakeFrame(const char* data, size_t size) {
  const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(),
                                                                   ZSTD_freeCCtx);
  RequireMemory(context != nullptr);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  const auto out = std::make_shared<Block>(ZSTD_compressBound(size));
  const size_t compressed = ZSTD_compress2(context.get(), out->data(), out->capacity(), data, size);
  RequireMemory(!ZSTD_isError(compressed));
  return {out, {out->data(), compressed}, size};
}

}  // namespace

bool CanWrite(Compression compression) { return compression <= Compression::kZstd; }

CompressedBlock Compress(Compression compression, std::string_view block) {
  if (compression == Compression::kZstd) return MakeFrame(block.data(), block.size());
  return Deflate(compression == Compression::kGzip, block.data(), block.size());
}

StreamWrapper::StreamWrapper(Compression compression)
    : compression_(compression), checksum_(compression == Compression::kZlib ? 1 : 0) {}

std::string_view StreamWrapper::Header() const {
  // No name and no time, so that the same records make the same file.
  if (compression_ == Compression::kGzip) return "\x1f\x8b\x08\0\0\0\0\0\0\xff"sv;
  return compression_ == Compression::kZlib ? "\x78\x9c"sv : ""sv;
}

void StreamWrapper::Add(const CompressedBlock& block) {
  stream_bytes_ += block.stream_bytes;
  if (compression_ == Compression::kGzip) {
    checksum_ = crc32_combine(checksum_, block.checksum, block.stream_bytes);
  } else if (compression_ == Compression::kZlib) {
    checksum_ = adler32_combine(checksum_, block.checksum, block.stream_bytes);
  }
}

RestartPoint StreamWrapper::NextPoint(uint64_t file_offset) const {
  RestartPoint point;
  point.stream_offset = stream_bytes_;
  point.file_offset = file_offset;
  if (compression_ == Compression::kZstd) return point;
  point.starts_member = false;
  point.checksum = checksum_;
  point.member_bytes = stream_bytes_;
  return point;
}

std::string StreamWrapper::Trailer() const {
  if (compression_ == Compression::kNone) return "";
  if (compression_ == Compression::kZstd) {
    // A file of no frames is not zstd.
    return stream_bytes_ > 0 ? "" : std::string(MakeFrame("", 0).bytes);
  }
  std::string trailer("\x03\0"sv);  // An empty last block.
  if (compression_ == Compression::kGzip) {
    Append(&trailer, checksum_);
    Append<uint32_t>(&trailer, stream_bytes_);
  } else {
    Append(&trailer, __builtin_bswap32(checksum_));
  }
  return trailer;
}

}  // namespace dataops
