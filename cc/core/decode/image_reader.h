// Reads the pixels of a JPEG, PNG or WebP image, through the format's own library. RenderImage
// calls it, and then resizes what it gives.
#ifndef CC_CORE_DECODE_IMAGE_READER_H_
#define CC_CORE_DECODE_IMAGE_READER_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "cc/core/base/block.h"
#include "cc/core/base/status.h"
#include "cc/core/decode/view.h"

namespace dataops::decode {

struct ImageHeader {
  const char* format = "";
  Size size;
  int channels = 0;  // 1 is grey, 2 grey and alpha, 3 colour, and 4 colour and alpha.
  int bits = 8;
  bool has_palette = false;
};

struct Window {
  int64_t top = 0, left = 0, height = 0, width = 0;
};

// Each field is a wish that saves work or keeps information, and a reader may ignore it.
struct PixelRequest {
  Window window;       // Within the image.
  int max_shrink = 1;  // 1, 2, 4 or 8: by how much each side may be divided.
  bool keeps_16_bits = false;
  bool keeps_indices = false;  // Of a palette.
  // With these a JPEG has the pixels that TensorFlow gives it.
  bool fast_dct = false;
  int jpeg_channels = 0;   // 1 or 3, or 0 for its own.
  bool is_strict = false;  // Reads to the end, and refuses inks and arithmetic coding.
};

// Interleaved samples.
struct Pixels {
  // Throws std::bad_alloc.
  static Pixels Allocate(Window window, int channels, int sample_bytes);

  size_t pixel_bytes() const { return channels * sample_bytes; }
  // Counted from the window's top.
  uint8_t* row(int64_t index) const { return first + index * stride; }

  Window window;  // Of the shrunken image. It holds all that was requested.
  int channels = 0;
  int sample_bytes = 1;
  int shrink = 1;
  bool has_indices = false;
  size_t stride = 0;
  uint8_t* first = nullptr;
  BlockRef block;
};

// A bad image is a kInvalidArgument error, whose message continues "feature 'x' ".
class ImageReader {
 public:
  // Tells the format by the content, and refuses too many pixels. `bytes` must outlive the reader.
  static Status Open(std::string_view bytes, std::unique_ptr<ImageReader>* reader);
  virtual ~ImageReader() = default;

  const ImageHeader& header() const { return header_; }
  // At most once. Throws std::bad_alloc.
  virtual Status Read(const PixelRequest& request, Pixels* pixels) = 0;

 protected:
  virtual Status ReadHeader(std::string_view bytes) = 0;
  Status Undecodable(std::string_view reason) const;

  ImageHeader header_;
};

std::unique_ptr<ImageReader> NewJpegReader();
std::unique_ptr<ImageReader> NewPngReader();
std::unique_ptr<ImageReader> NewWebpReader();

}  // namespace dataops::decode

#endif  // CC_CORE_DECODE_IMAGE_READER_H_
