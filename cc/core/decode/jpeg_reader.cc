// JPEG, with libjpeg-turbo. It decodes only the requested window, and shrinks it in the DCT.
#include <algorithm>
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <vector>

// These need the declarations above, and the second needs the first.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "cc/core/decode/image_reader.h"

namespace dataops::decode {
namespace {

// Each scan of a progressive image is a pass over all of it, and can take only a few bytes.
constexpr int kMaxScans = 500;

// Whether an end marker lies in `bytes`, which begin within the first scan.
bool HasEndMarker(std::string_view bytes) {
  constexpr std::string_view kEnd = "\xff\xd9";
  // The last search is for files with bytes after the marker.
  return (bytes.size() >= 2 && bytes.substr(bytes.size() - 2) == kEnd) ||
         bytes.find(kEnd) != bytes.npos;
}

// As Pillow does: the inks are inverted, which is Adobe's custom, and no profile is applied.
Pixels InksToRgb(const Pixels& inks) {
  Pixels rgb = Pixels::Allocate(inks.window, 3, 1);
  rgb.shrink = inks.shrink;
  const uint8_t* in = inks.first;
  uint8_t* out = rgb.first;
  for (int64_t left = inks.window.height * inks.window.width; left > 0; --left, in += 4) {
    for (int c = 0; c < 3; ++c) *out++ = in[3] - ((255 - in[c]) * in[3] + 127) / 255;
  }
  return rgb;
}

class JpegReader final : public ImageReader {
 public:
  JpegReader() {
    header_.format = "JPEG";
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = Fail;
    errors_.emit_message = Warn;
    progress_.progress_monitor = CountScans;
  }
  ~JpegReader() override { jpeg_destroy_decompress(&jpeg_); }

  Status Read(const PixelRequest& request, Pixels* pixels) override {
    if (request.is_strict && (jpeg_.out_color_space == JCS_CMYK || jpeg_.arith_code))
      return Undecodable("it has inks or arithmetic coding");
    Window window;
    DATAOPS_RETURN_IF_ERROR(Try([&] { window = Start(request); }));
    *pixels = Pixels::Allocate(window, jpeg_.output_components, 1);
    pixels->shrink = request.max_shrink;
    std::vector<JSAMPROW> rows(window.height);
    for (int64_t y = 0; y < window.height; ++y) rows[y] = pixels->row(y);
    DATAOPS_RETURN_IF_ERROR(Try([&] {
      if (window.top > 0) jpeg_skip_scanlines(&jpeg_, window.top);
      for (size_t done = 0; done < rows.size();) {
        const size_t more = jpeg_read_scanlines(&jpeg_, &rows[done], rows.size() - done);
        if (more == 0) ERREXIT(&jpeg_, JERR_TOO_LITTLE_DATA);
        done += more;
      }
      if (request.is_strict) jpeg_finish_decompress(&jpeg_);
    }));
    if (jpeg_.out_color_space == JCS_CMYK) *pixels = InksToRgb(*pixels);
    return {};
  }

 private:
  Status ReadHeader(std::string_view bytes) override {
    DATAOPS_RETURN_IF_ERROR(Try([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_.progress = &progress_;
      jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_read_header(&jpeg_, TRUE);
    }));
    header_.size = {jpeg_.image_height, jpeg_.image_width};
    header_.channels = jpeg_.num_components == 1 ? 1 : 3;
    if (jpeg_.out_color_space == JCS_UNKNOWN)
      return Undecodable(Concat("it has ", jpeg_.num_components, " components"));
    // Decoding stops below the window, and whether a record is bad should not depend on its crop.
    if (!HasEndMarker(bytes.substr(bytes.size() - jpeg_.src->bytes_in_buffer)))
      return Undecodable("it is truncated");
    return {};
  }

  // Returns what will be decoded, in pixels of the shrunken image.
  Window Start(const PixelRequest& request) {
    const int shrink = request.max_shrink;
    jpeg_.scale_denom = shrink;
    if (request.fast_dct) jpeg_.dct_method = JDCT_IFAST;
    if (request.jpeg_channels != 0)
      jpeg_.out_color_space = request.jpeg_channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_start_decompress(&jpeg_);
    const Window& wanted = request.window;
    // Colour is interpolated between neighbours, so the outermost columns of a window are wrong.
    const int64_t margin = jpeg_.max_h_samp_factor > 1 ? 2 * jpeg_.max_h_samp_factor : 0;
    const int64_t right = (wanted.left + wanted.width + shrink - 1) / shrink + margin;
    JDIMENSION left = std::max<int64_t>(wanted.left / shrink - margin, 0);
    JDIMENSION width = std::min<int64_t>(right, jpeg_.output_width) - left;
    if (width < jpeg_.output_width) jpeg_crop_scanline(&jpeg_, &left, &width);
    const int64_t top = wanted.top / shrink;
    return {top, left, (wanted.top + wanted.height + shrink - 1) / shrink - top, width};
  }

  // The library leaves `work` by longjmp, so nothing in it may need a destructor.
  template <typename Work>
  Status Try(const Work& work) {
    if (setjmp(failure_) == 0) {
      work();
      return {};
    }
    if (errors_.msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
    if (errors_.msg_code == JWRN_JPEG_EOF) return Undecodable("it is truncated");
    if (jpeg_.input_scan_number > kMaxScans)
      return Undecodable(Concat("it has over ", kMaxScans, " scans"));
    char message[JMSG_LENGTH_MAX];
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), message);
    return Undecodable(message);
  }

  static void Fail(j_common_ptr jpeg) {
    std::longjmp(static_cast<JpegReader*>(jpeg->client_data)->failure_, 1);
  }

  // After these warnings the library makes pixels up. Others, such as of stray bytes, lose none.
  static void Warn(j_common_ptr jpeg, int level) {
    const int code = jpeg->err->msg_code;
    if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER ||
                      code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC))
      Fail(jpeg);
  }

  static void CountScans(j_common_ptr jpeg) {
    if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > kMaxScans) Fail(jpeg);
  }

  jpeg_decompress_struct jpeg_ = {};
  jpeg_error_mgr errors_ = {};
  jpeg_progress_mgr progress_ = {};
  std::jmp_buf failure_;
};

}  // namespace

std::unique_ptr<ImageReader> NewJpegReader() { return std::make_unique<JpegReader>(); }

}  // namespace dataops::decode
