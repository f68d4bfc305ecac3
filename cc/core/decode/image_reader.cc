#include "cc/core/decode/image_reader.h"

#include "cc/core/example/errors.h"

namespace dataops::decode {

Pixels Pixels::Allocate(Window window, int channels, int sample_bytes) {
  Pixels pixels;
  pixels.window = window;
  pixels.channels = channels;
  pixels.sample_bytes = sample_bytes;
  pixels.stride = window.width * pixels.pixel_bytes();
  pixels.block = std::make_shared<Block>(window.height * pixels.stride);
  pixels.first = reinterpret_cast<uint8_t*>(pixels.block->data());
  return pixels;
}

Status ImageReader::Open(std::string_view bytes, std::unique_ptr<ImageReader>* reader) {
  if (bytes.substr(0, 3) == "\xff\xd8\xff") {
    *reader = NewJpegReader();
  } else if (bytes.substr(0, 8) == "\x89PNG\r\n\x1a\n") {
    *reader = NewPngReader();
  } else if (bytes.size() >= 12 && bytes.substr(0, 4) == "RIFF" && bytes.substr(8, 4) == "WEBP") {
    *reader = NewWebpReader();
  } else {
    return Error(
        Code::kInvalidArgument, "is not a JPEG, PNG or WebP image: ",
        bytes.empty() ? "it is empty" : "it begins with the bytes " + example::Preview(bytes));
  }
  DATAOPS_RETURN_IF_ERROR((*reader)->ReadHeader(bytes));
  const auto [height, width] = (*reader)->header().size;
  if (height < 1 || width < 1) return (*reader)->Undecodable("it has no pixels");
  if (height <= kMaxImageSide && width <= kMaxImageSide && height * width <= kMaxImagePixels)
    return {};
  return (*reader)->Undecodable(Concat("it claims ", height, " by ", width,
                                       " pixels, and the limit is 2^28, or ", kMaxImageSide,
                                       " a side"));
}

Status ImageReader::Undecodable(std::string_view reason) const {
  return Error(Code::kInvalidArgument, "holds a ", header_.format,
               " image that cannot be decoded: ", reason);
}

}  // namespace dataops::decode
