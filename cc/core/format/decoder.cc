#include "cc/core/format/decoder.h"

#include "cc/core/format/deflate_decoder.h"
#include "cc/core/format/snappy_decoder.h"
#include "cc/core/format/zstd_decoder.h"

namespace dataops {

std::unique_ptr<Decoder> MakeDecoder(Compression compression, const DecoderOptions& options) {
  switch (compression) {
    case Compression::kZstd:
      return MakeZstdDecoder();
    case Compression::kSnappy:
    case Compression::kHadoopSnappy:
      return MakeSnappyDecoder(compression, options.max_record_bytes);
    default:
      return MakeDeflateDecoder(compression, options.finds_points);
  }
}

}  // namespace dataops
