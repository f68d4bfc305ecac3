#include "cc/core/format/inflater.h"

#include <new>

#include "cc/core/base/build_info.h"

#ifdef DATAOPS_WITH_ISAL
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#else
#include <zlib.h>
#endif

namespace dataops {

namespace {

uint8_t* Bytes(const char* bytes) { return reinterpret_cast<uint8_t*>(const_cast<char*>(bytes)); }

template <typename Stream>
void Connect(Stream& stream, std::string_view in, char* out, size_t room) {
  stream.next_in = Bytes(in.data());
  stream.avail_in = in.size();
  stream.next_out = Bytes(out);
  stream.avail_out = room;
}

}  // namespace

#ifdef DATAOPS_WITH_ISAL

const char* InflateImplementation() { return "isa-l"; }

struct Inflater::State {
  inflate_state stream;
  bool fakes_last_block;
  // Kept here because ISA-L forgets a header that arrives in two parts.
  isal_gzip_header gzip_header;
  isal_zlib_header zlib_header;
};

Inflater::Inflater(bool gzip) : gzip_(gzip), state_(new State) {}

Inflater::~Inflater() = default;

void Inflater::StartHeader() {
  isal_inflate_init(&state_->stream);
  isal_gzip_header_init(&state_->gzip_header);
  state_->zlib_header = {};
}

Inflater::Step Inflater::ReadHeader(std::string_view in) {
  inflate_state& stream = state_->stream;
  Connect(stream, in, nullptr, 0);
  const int result = gzip_ ? isal_read_gzip_header(&stream, &state_->gzip_header)
                           : isal_read_zlib_header(&stream, &state_->zlib_header);
  Step step{in.size() - stream.avail_in};
  if (result == ISAL_DECOMP_OK) step.stop = Stop::kAfterHeader;
  if (result < 0) step.error = "invalid header";
  return step;
}

void Inflater::StartBlocks(std::string_view window, unsigned bits, int count) {
  inflate_state& stream = state_->stream;
  isal_inflate_init(&stream);
  if (!window.empty()) isal_inflate_set_dict(&stream, Bytes(window.data()), window.size());
  stream.read_in = bits;
  stream.read_in_length = count;
  state_->fakes_last_block = false;
}

// ISA-L stops after no block but the last. So it is told that the one it is in is the last.
Inflater::Step Inflater::ReadBlocks(std::string_view in, char* out, size_t room,
                                    bool stops_between) {
  constexpr size_t kIntoABlock = 4093;  // A prime, so as not to keep in step with the blocks.
  inflate_state& stream = state_->stream;
  const size_t offered = in.size();
  if (stops_between &&
      (stream.block_state == ISAL_BLOCK_NEW_HDR || stream.block_state == ISAL_BLOCK_HDR)) {
    in = in.substr(0, kIntoABlock);
  } else if (stops_between && !stream.bfinal) {
    stream.bfinal = state_->fakes_last_block = true;
  }
  Connect(stream, in, out, room);
  const int result = isal_inflate(&stream);
  Step step{in.size() - stream.avail_in, room - stream.avail_out};
  if (result < 0) {
    step.error = "invalid compressed data";
  } else if (stream.block_state == ISAL_BLOCK_FINISH) {
    step.stop = state_->fakes_last_block ? Stop::kBetweenBlocks : Stop::kAfterLastBlock;
    step.unused_bits = stream.read_in_length;
  } else if (in.size() < offered && stream.avail_out > 0) {
    step.stop = Stop::kPaused;
  }
  return step;
}

uint32_t Inflater::Extend(uint32_t checksum, const char* bytes, size_t size) const {
  return gzip_ ? crc32_gzip_refl(checksum, Bytes(bytes), size)
               : isal_adler32(checksum, Bytes(bytes), size);
}

#else

const char* InflateImplementation() { return "zlib"; }

struct Inflater::State {
  z_stream stream = {};

  Step Run(std::string_view in, char* out, size_t room, int flush) {
    // What inflate() tells in data_type.
    constexpr int kUnusedBits = 63, kInLastBlock = 64, kBeforeBlock = 128;
    Connect(stream, in, out, room);
    const int result = inflate(&stream, flush);
    if (result == Z_MEM_ERROR) throw std::bad_alloc();
    Step step{in.size() - stream.avail_in, room - stream.avail_out};
    step.unused_bits = stream.data_type & kUnusedBits;
    if (result == Z_STREAM_END) {
      step.stop = Stop::kAfterLastBlock;
    } else if (result != Z_OK && result != Z_BUF_ERROR) {
      step.error = stream.msg != nullptr ? stream.msg : "invalid compressed data";
    } else if (flush == Z_BLOCK && stream.data_type & kBeforeBlock) {
      step.stop = stream.data_type & kInLastBlock ? Stop::kAfterLastBlock : Stop::kBetweenBlocks;
    }
    return step;
  }
};

Inflater::Inflater(bool gzip) : gzip_(gzip), state_(new State) {
  if (inflateInit(&state_->stream) != Z_OK) throw std::bad_alloc();
}

Inflater::~Inflater() { inflateEnd(&state_->stream); }

void Inflater::StartHeader() { inflateReset2(&state_->stream, MAX_WBITS + (gzip_ ? 16 : 0)); }

Inflater::Step Inflater::ReadHeader(std::string_view in) {
  char nothing;
  Step step = state_->Run(in, &nothing, 0, Z_BLOCK);
  if (step.stop == Stop::kBetweenBlocks) step.stop = Stop::kAfterHeader;
  return step;
}

void Inflater::StartBlocks(std::string_view window, unsigned bits, int count) {
  z_stream& stream = state_->stream;
  inflateReset2(&stream, -MAX_WBITS);
  inflatePrime(&stream, count, bits);
  if (!window.empty() && inflateSetDictionary(&stream, Bytes(window.data()), window.size()) != Z_OK)
    throw std::bad_alloc();
}

Inflater::Step Inflater::ReadBlocks(std::string_view in, char* out, size_t room,
                                    bool stops_between) {
  return state_->Run(in, out, room, stops_between ? Z_BLOCK : Z_NO_FLUSH);
}

uint32_t Inflater::Extend(uint32_t checksum, const char* bytes, size_t size) const {
  return gzip_ ? crc32(checksum, Bytes(bytes), size) : adler32(checksum, Bytes(bytes), size);
}

#endif

}  // namespace dataops
