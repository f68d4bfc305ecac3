// ImageFeature and ArrayFeature, as the core holds them. dataops_records/_schema/decoded.py writes
// their description, and SavedModels store it, so its format has a version.
#ifndef CC_CORE_DECODE_SPECS_H_
#define CC_CORE_DECODE_SPECS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "cc/core/base/status.h"
#include "cc/core/decode/array.h"

namespace dataops::decode {

// Of a stored image and of an output. A 200-megapixel photograph fits.
inline constexpr int64_t kMaxImageSide = 65535;
inline constexpr int64_t kMaxImagePixels = int64_t{1} << 28;
// Of one record's array, once decoded.
inline constexpr uint64_t kMaxArrayBytes = uint64_t{1} << 31;

enum class Encoding { kRaw, kZlib, kTensor, kNpy, kList };

struct ArraySpec {
  bool is_ragged() const { return !shape.empty() && shape[0] < 0; }
  // The values of a row or, if it is ragged, of one of its steps.
  uint64_t values() const;

  DType dtype = DType::kUint8;
  Encoding encoding = Encoding::kRaw;
  std::vector<int64_t> shape;
};

enum class CropKind { kNone, kRandomResized, kCenter, kLetterbox };

struct Crop {
  CropKind kind = CropKind::kNone;
  std::array<double, 2> scale = {1, 1};  // kCenter has its fraction in both.
  std::array<double, 2> ratio = {1, 1};
};

enum class Interpolation { kBilinear, kBicubic, kNearest };

struct ImageSpec {
  bool has_size() const { return height > 0; }
  bool is_random() const { return flips || crop.kind == CropKind::kRandomResized; }

  DType dtype = DType::kUint8;
  int64_t height = 0, width = 0;  // 0 for the stored size.
  int64_t channels = 3;
  Crop crop;
  bool flips = false;
  Interpolation interpolation = Interpolation::kBilinear;
  bool channels_first = false;
  std::array<double, 4> mean = {}, deviation = {1, 1, 1, 1}, fill = {};
  std::optional<size_t> like = {};  // The feature whose crop and flip it takes.
  bool has_geometry = false;
};

struct DecodedFeature {
  const ImageSpec* image() const { return std::get_if<ImageSpec>(&spec); }
  const ArraySpec* array() const { return std::get_if<ArraySpec>(&spec); }

  std::string name;  // In a batch.
  std::string key;   // In a record.
  std::variant<ArraySpec, ImageSpec> spec;
};

struct DecodedFeatures {
  bool in_context = false;  // Whether records are SequenceExamples.
  std::vector<DecodedFeature> features;
};

// Checks every value, since a graph may hold anything.
Status ReadDescription(std::string_view description, DecodedFeatures* decoded);

}  // namespace dataops::decode

#endif  // CC_CORE_DECODE_SPECS_H_
