// The Decoder for zstd frames, skippable ones included.
#ifndef CC_CORE_FORMAT_ZSTD_DECODER_H_
#define CC_CORE_FORMAT_ZSTD_DECODER_H_

#include <memory>

#include "cc/core/format/decoder.h"

namespace dataops {

std::unique_ptr<Decoder> MakeZstdDecoder();

}  // namespace dataops

#endif  // CC_CORE_FORMAT_ZSTD_DECODER_H_
