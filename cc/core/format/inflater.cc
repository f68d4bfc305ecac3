#include "cc/core/format/inflater.h"

#include "cc/core/base/build_info.h"

#ifdef DATAOPS_WITH_ISAL
#include <isa-l/igzip_lib.h>
#else
#include <zlib.h>
#endif

namespace dataops {

#ifdef DATAOPS_WITH_ISAL

const char* InflateImplementation() { return "isa-l"; }

struct Inflater::State {
  inflate_state stream;
  bool gzip;
  bool in_header;
  // Kept here because isal_inflate forgets a header that arrives in two parts.
  isal_gzip_header gzip_header;
  isal_zlib_header zlib_header;
};

Inflater::Inflater(Compression compression) : state_(new State) {
  state_->gzip = compression == Compression::kGzip;
}

Inflater::~Inflater() = default;

void Inflater::StartMember() {
  isal_inflate_init(&state_->stream);
  state_->stream.crc_flag = state_->gzip ? ISAL_GZIP_NO_HDR_VER : ISAL_ZLIB_NO_HDR_VER;
  state_->in_header = true;
  isal_gzip_header_init(&state_->gzip_header);
  state_->zlib_header = {};
}

Inflater::Progress Inflater::Inflate(const char* in, size_t in_size, char* out, size_t out_size) {
  inflate_state& stream = state_->stream;
  stream.next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(in));
  stream.avail_in = in_size;
  stream.next_out = reinterpret_cast<uint8_t*>(out);
  stream.avail_out = out_size;
  int result = ISAL_DECOMP_OK;
  if (state_->in_header) {
    result = state_->gzip ? isal_read_gzip_header(&stream, &state_->gzip_header)
                          : isal_read_zlib_header(&stream, &state_->zlib_header);
    state_->in_header = result != ISAL_DECOMP_OK;
  }
  if (!state_->in_header) result = isal_inflate(&stream);

  Progress progress;
  progress.consumed = in_size - stream.avail_in;
  progress.produced = out_size - stream.avail_out;
  if (result < 0) {
    progress.complaint = state_->in_header                   ? "invalid header"
                         : result == ISAL_INCORRECT_CHECKSUM ? "incorrect data check"
                                                             : "invalid compressed data";
  } else if (stream.block_state == ISAL_BLOCK_FINISH) {
    progress.member_ended = true;
    progress.consumed -= stream.read_in_length / 8;
  }
  return progress;
}

#else

const char* InflateImplementation() { return "zlib"; }

struct Inflater::State {
  z_stream stream = {};
};

Inflater::Inflater(Compression compression) : state_(new State) {
  const int window_bits = MAX_WBITS + (compression == Compression::kGzip ? 16 : 0);
  if (inflateInit2(&state_->stream, window_bits) != Z_OK) throw std::bad_alloc();
}

Inflater::~Inflater() { inflateEnd(&state_->stream); }

void Inflater::StartMember() { inflateReset(&state_->stream); }

Inflater::Progress Inflater::Inflate(const char* in, size_t in_size, char* out, size_t out_size) {
  z_stream& stream = state_->stream;
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(in));
  stream.avail_in = in_size;
  stream.next_out = reinterpret_cast<Bytef*>(out);
  stream.avail_out = out_size;
  const int result = inflate(&stream, Z_NO_FLUSH);
  if (result == Z_MEM_ERROR) throw std::bad_alloc();

  Progress progress;
  progress.consumed = in_size - stream.avail_in;
  progress.produced = out_size - stream.avail_out;
  progress.member_ended = result == Z_STREAM_END;
  if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
    progress.complaint = stream.msg != nullptr ? stream.msg : "invalid compressed data";
  }
  return progress;
}

#endif

}  // namespace dataops
