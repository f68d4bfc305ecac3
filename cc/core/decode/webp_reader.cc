// WebP, with libwebp.
#include <webp/decode.h>

#include "cc/core/decode/image_reader.h"

namespace dataops::decode {
namespace {

class WebpReader final : public ImageReader {
 public:
  WebpReader() { header_.format = "WebP"; }

  Status Read(const PixelRequest&, Pixels* pixels) override {
    *pixels =
        Pixels::Allocate({0, 0, header_.size.height, header_.size.width}, header_.channels, 1);
    config_.output.colorspace = header_.channels == 4 ? MODE_RGBA : MODE_RGB;
    config_.output.is_external_memory = 1;
    config_.output.u.RGBA = {pixels->first, static_cast<int>(pixels->stride),
                             pixels->block->capacity()};
    return StatusOf(WebPDecode(data_, size_, &config_));
  }

 private:
  Status ReadHeader(std::string_view bytes) override {
    data_ = reinterpret_cast<const uint8_t*>(bytes.data());
    size_ = bytes.size();
    if (!WebPInitDecoderConfig(&config_))
      return Status(Code::kInternal, "libwebp does not match its header");
    DATAOPS_RETURN_IF_ERROR(StatusOf(WebPGetFeatures(data_, size_, &config_.input)));
    header_.size = {config_.input.height, config_.input.width};
    header_.channels = config_.input.has_alpha ? 4 : 3;
    return config_.input.has_animation ? Undecodable("it is an animation") : Status();
  }

  Status StatusOf(VP8StatusCode code) const {
    if (code == VP8_STATUS_OUT_OF_MEMORY) throw std::bad_alloc();
    if (code == VP8_STATUS_OK) return {};
    return Undecodable(code == VP8_STATUS_NOT_ENOUGH_DATA ? "it is truncated" : "it is corrupt");
  }

  const uint8_t* data_ = nullptr;
  size_t size_ = 0;
  WebPDecoderConfig config_;
};

}  // namespace

std::unique_ptr<ImageReader> NewWebpReader() { return std::make_unique<WebpReader>(); }

}  // namespace dataops::decode
