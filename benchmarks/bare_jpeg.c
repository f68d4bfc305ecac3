// Decodes one window of a JPEG with libjpeg-turbo and does nothing else: the speed to approach.
#include <stdio.h>
// It needs the declarations above.
#include <jpeglib.h>

// `box` is top, left, height and width. `out` has room for the whole image.
void decode_window(const unsigned char* data, unsigned long size, const int* box, unsigned char* out) {
  struct jpeg_decompress_struct jpeg;
  struct jpeg_error_mgr errors;
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_decompress(&jpeg);
  jpeg_mem_src(&jpeg, data, size);
  jpeg_read_header(&jpeg, TRUE);
  jpeg_start_decompress(&jpeg);
  JDIMENSION left = box[1], width = box[3];
  jpeg_crop_scanline(&jpeg, &left, &width);
  jpeg_skip_scanlines(&jpeg, box[0]);
  for (int y = 0; y < box[2]; ++y) {
    JSAMPROW row = out + (size_t)y * width * jpeg.output_components;
    jpeg_read_scanlines(&jpeg, &row, 1);
  }
  jpeg_destroy_decompress(&jpeg);
}
