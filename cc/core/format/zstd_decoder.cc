#include "cc/core/format/zstd_decoder.h"

#include <zstd.h>
#include <zstd_errors.h>

#include <new>

namespace dataops {

namespace {

class ZstdDecoder final : public Decoder {
 public:
  ZstdDecoder() {
    if (!context_) throw std::bad_alloc();
  }

  void StartMember() override { ZSTD_DCtx_reset(context_.get(), ZSTD_reset_session_only); }

  // A call that fails does not tell what it has written. So one call gives output and another takes
  // input, and every block before a damaged one arrives, whatever the sizes of the buffers.
  Progress Decode(std::string_view in, char* out, size_t room) override {
    ZSTD_inBuffer input{in.data(), 0, 0};
    ZSTD_outBuffer output{out, room, 0};
    size_t result = ZSTD_decompressStream(context_.get(), &output, &input);
    if (result != 0 && !ZSTD_isError(result)) {
      ZSTD_outBuffer nowhere{out, 0, 0};
      input.size = in.size();
      result = ZSTD_decompressStream(context_.get(), &nowhere, &input);
    }
    Progress progress{static_cast<ptrdiff_t>(input.pos), output.pos};
    progress.paused = !in.empty() && output.pos < room;
    progress.member_ended = result == 0;
    if (ZSTD_isError(result)) progress.error = ErrorText(result);
    return progress;
  }

  size_t held() const override { return ZSTD_sizeof_DCtx(context_.get()); }

 private:
  static const char* ErrorText(size_t result) {
    switch (ZSTD_getErrorCode(result)) {
      case ZSTD_error_memory_allocation:
        throw std::bad_alloc();
      case ZSTD_error_checksum_wrong:
        return kWrongChecksum;
      case ZSTD_error_frameParameter_windowTooLarge:
        return "or its window is above the limit of 128 MiB";
      case ZSTD_error_dictionary_wrong:
        return "or it needs a dictionary";
      default:
        return "invalid compressed data";
    }
  }

  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(),
                                                                    ZSTD_freeDCtx};
};

}  // namespace

std::unique_ptr<Decoder> MakeZstdDecoder() { return std::make_unique<ZstdDecoder>(); }

}  // namespace dataops
