// Reads a PNG with 8-bit samples, no palette and no interlacing, for the PNG reader.
//
// Most of libpng's time is zlib's, which inflates row by row. Such an image needs nothing of
// libpng but the five row filters, so it is inflated in one call of libdeflate.
#ifndef CC_CORE_DECODE_PLAIN_PNG_H_
#define CC_CORE_DECODE_PLAIN_PNG_H_

#include <string_view>

#include "cc/core/decode/image_reader.h"

namespace dataops::decode {

// Returns false for anything unusual or damaged, which libpng then decodes or explains.
bool ReadPlainPng(std::string_view bytes, const ImageHeader& header, Pixels* pixels);

}  // namespace dataops::decode

#endif  // CC_CORE_DECODE_PLAIN_PNG_H_
