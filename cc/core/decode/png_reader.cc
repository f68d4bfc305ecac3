// PNG, with libpng. Photographs and other plain images take the faster way of plain_png.h.
#include <png.h>

#include <cstdio>
#include <cstring>
#include <vector>

#include "cc/core/decode/image_reader.h"
#include "cc/core/decode/plain_png.h"

namespace dataops::decode {
namespace {

class PngReader final : public ImageReader {
 public:
  PngReader() { header_.format = "PNG"; }
  ~PngReader() override { png_destroy_read_struct(&png_, &info_, nullptr); }

  Status Read(const PixelRequest& request, Pixels* pixels) override {
    if (is_plain_ && ReadPlainPng(unread_, header_, pixels)) return {};
    png_ =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, this, Fail, [](png_structp, const char*) {});
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) throw std::bad_alloc();
    const bool has_indices = header_.has_palette && request.keeps_indices;
    DATAOPS_RETURN_IF_ERROR(Try([&] { Start(has_indices, request.keeps_16_bits); }));
    *pixels = Pixels::Allocate({0, 0, header_.size.height, header_.size.width},
                               png_get_channels(png_, info_), png_get_bit_depth(png_, info_) / 8);
    pixels->has_indices = has_indices;
    if (png_get_rowbytes(png_, info_) != pixels->stride ||
        png_get_image_height(png_, info_) != header_.size.height)
      return Undecodable("its headers disagree");
    std::vector<png_bytep> rows(header_.size.height);
    for (size_t y = 0; y < rows.size(); ++y) rows[y] = pixels->row(y);
    return Try([&] { png_read_image(png_, rows.data()); });
  }

 private:
  // The first chunk has a fixed layout. Starting libpng would cost more than a small image does.
  Status ReadHeader(std::string_view bytes) override {
    unread_ = bytes;
    if (bytes.size() < 33) return Undecodable("it is truncated");
    if (bytes.substr(8, 8) != std::string_view("\0\0\0\x0dIHDR", 8))
      return Undecodable("it has no header");
    const auto* const fields = reinterpret_cast<png_const_bytep>(bytes.data() + 16);
    header_.size = {png_get_uint_32(fields + 4), png_get_uint_32(fields)};
    header_.bits = fields[8];
    const int type = fields[9];
    header_.has_palette = type == PNG_COLOR_TYPE_PALETTE;
    header_.channels =
        (type & PNG_COLOR_MASK_COLOR ? 3 : 1) + (type & PNG_COLOR_MASK_ALPHA ? 1 : 0);
    is_plain_ = header_.bits == 8 && (type & ~(PNG_COLOR_MASK_COLOR | PNG_COLOR_MASK_ALPHA)) == 0 &&
                (fields[10] | fields[11] | fields[12]) == 0;
    return {};
  }

  void Start(bool has_indices, bool keeps_16_bits) {
    png_set_read_fn(png_, this, Copy);
    // Text and colour profiles change no pixel, and may inflate to any size.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(png_, info_);
    has_indices ? png_set_packing(png_) : png_set_expand(png_);
    keeps_16_bits ? png_set_swap(png_) : png_set_strip_16(png_);
    png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
  }

  // The library leaves `work` by longjmp, so nothing in it may need a destructor.
  template <typename Work>
  Status Try(const Work& work) {
    if (setjmp(png_jmpbuf(png_)) != 0) return Undecodable(message_);
    work();
    return {};
  }

  static void Copy(png_structp png, png_bytep out, size_t size) {
    std::string_view& unread = static_cast<PngReader*>(png_get_io_ptr(png))->unread_;
    if (size > unread.size()) png_error(png, "it is truncated");
    unread.remove_prefix(unread.copy(reinterpret_cast<char*>(out), size));
  }

  static void Fail(png_structp png, const char* message) {
    auto& kept = static_cast<PngReader*>(png_get_error_ptr(png))->message_;
    std::snprintf(kept, sizeof kept, "%s", message);
    png_longjmp(png, 1);
  }

  std::string_view unread_;
  bool is_plain_ = false;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  char message_[200] = "";
};

}  // namespace

std::unique_ptr<ImageReader> NewPngReader() { return std::make_unique<PngReader>(); }

}  // namespace dataops::decode
