#include "cc/core/decode/specs.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "cc/core/base/bytes.h"
#include "cc/core/example/errors.h"

namespace dataops::decode {
namespace {

constexpr uint64_t kDescriptionVersion = 1;
constexpr uint64_t kMaxRank = 30;  // With the batch's dimension, within what NumPy 1 can hold.

template <typename... Parts>
Status Refuse(const Parts&... parts) {
  return Error(Code::kInvalidArgument, parts...);
}

// `names` are in the order of the enum.
template <typename Enum>
Status ReadChoice(FieldReader& fields, const char* what, std::initializer_list<const char*> names,
                  Enum* choice) {
  const std::string_view name = fields.Text();
  const auto found = std::find(names.begin(), names.end(), name);
  *choice = static_cast<Enum>(found - names.begin());
  if (found != names.end()) return {};
  std::string listed;
  for (const char* each : names) listed += Concat(listed.empty() ? "\"" : ", \"", each, "\"");
  return Refuse(what, " must be one of ", listed, ", got \"", name.substr(0, 100), "\"");
}

template <size_t kCount>
Status ReadReals(FieldReader& fields, const char* what, std::array<double, kCount>* values) {
  for (double& value : *values) {
    const uint64_t bits = fields.Number();
    value = Load<double>(&bits);
    if (!(std::abs(value) < 1e30)) return Refuse(what, " must be finite, got ", value);
  }
  return {};
}

Status ReadDType(FieldReader& fields, DType* dtype) {
  const std::string_view name = fields.Text();
  const std::optional<DType> found = DTypeNamed(name);
  if (!found)
    return Refuse("the dtype must be bool, an integer or a float, got \"", name.substr(0, 100),
                  "\"");
  *dtype = *found;
  return {};
}

Status ReadArraySpec(FieldReader& fields, ArraySpec* spec) {
  DATAOPS_RETURN_IF_ERROR(ReadDType(fields, &spec->dtype));
  DATAOPS_RETURN_IF_ERROR(ReadChoice(fields, "the encoding",
                                     {"raw", "zlib", "tensor", "npy", "list"}, &spec->encoding));
  const uint64_t rank = fields.Number();
  if (rank > kMaxRank) return Refuse("the shape can have at most ", kMaxRank, " sizes");
  for (uint64_t d = 0; d < rank; ++d) spec->shape.push_back(fields.Number());
  uint64_t bytes = InfoOf(spec->dtype).size;
  for (size_t d = spec->is_ragged(); d < rank; ++d) {
    if (spec->shape[d] < 1) {
      return Refuse("each size must be above 0, and only the first can be None, got the shape ",
                    ShapeText(spec->shape));
    }
    if (__builtin_mul_overflow(bytes, spec->shape[d], &bytes) || bytes > kMaxArrayBytes)
      return Refuse("an array can have at most 2^31 bytes, got the shape ", ShapeText(spec->shape));
  }
  if (spec->is_ragged()) spec->shape[0] = -1;
  return {};
}

Status ReadCrop(FieldReader& fields, Crop* crop) {
  DATAOPS_RETURN_IF_ERROR(ReadChoice(
      fields, "the crop", {"", "RandomResizedCrop", "CenterCrop", "Letterbox"}, &crop->kind));
  DATAOPS_RETURN_IF_ERROR(ReadReals(fields, "the crop's scale", &crop->scale));
  DATAOPS_RETURN_IF_ERROR(ReadReals(fields, "the crop's ratio", &crop->ratio));
  if (crop->kind == CropKind::kCenter && !(crop->scale[0] > 0 && crop->scale[0] <= 1))
    return Refuse("the crop's fraction must be above 0 and at most 1, got ", crop->scale[0]);
  for (const auto* range : {&crop->scale, &crop->ratio}) {
    if ((*range)[0] > 0 && (*range)[0] <= (*range)[1]) continue;
    return Refuse("the crop's ", range == &crop->scale ? "scale" : "ratio",
                  " must be (low, high) with 0 < low <= high, got (", (*range)[0], ", ",
                  (*range)[1], ")");
  }
  return {};
}

Status CheckImageSpec(const ImageSpec& spec) {
  constexpr DType kPixelTypes[] = {DType::kUint8, DType::kUint16, DType::kFloat16, DType::kBfloat16,
                                   DType::kFloat32};
  if (std::count(std::begin(kPixelTypes), std::end(kPixelTypes), spec.dtype) == 0) {
    return Refuse("an image's dtype must be uint8, uint16, float16, bfloat16 or float32, got ",
                  InfoOf(spec.dtype).name);
  }
  const auto is_side = [](int64_t side) { return side >= 1 && side <= kMaxImageSide; };
  if ((spec.height != 0 || spec.width != 0) && !(is_side(spec.height) && is_side(spec.width) &&
                                                 spec.height * spec.width <= kMaxImagePixels)) {
    return Refuse("the size must have sides from 1 to ", kMaxImageSide,
                  " and at most 2^28 pixels, got (", spec.height, ", ", spec.width, ")");
  }
  if (spec.channels < 1 || spec.channels > 4)
    return Refuse("channels must be 1, 2, 3 or 4, got ", spec.channels);
  if (spec.crop.kind != CropKind::kNone && !spec.has_size()) return Refuse("a crop needs a size");
  if (spec.like && (spec.flips || spec.crop.kind != CropKind::kNone))
    return Refuse("`like` takes the crop and flip of another entry, so leave out its own");
  const double brightest = spec.dtype == DType::kUint16 ? 65535 : 255;
  for (size_t c = 0; c < 4; ++c) {
    if (std::abs(spec.deviation[c]) < 1e-30) return Refuse("std cannot be 0");
    if (spec.fill[c] < 0 || spec.fill[c] > brightest)
      return Refuse("fill is a pixel's value, from 0 to ", brightest, ", got ", spec.fill[c]);
  }
  return {};
}

Status ReadImageSpec(FieldReader& fields, ImageSpec* spec) {
  DATAOPS_RETURN_IF_ERROR(ReadDType(fields, &spec->dtype));
  spec->height = fields.Number();
  spec->width = fields.Number();
  spec->channels = fields.Number();
  DATAOPS_RETURN_IF_ERROR(ReadCrop(fields, &spec->crop));
  spec->flips = fields.Number();
  DATAOPS_RETURN_IF_ERROR(ReadChoice(fields, "the interpolation",
                                     {"bilinear", "bicubic", "nearest"}, &spec->interpolation));
  spec->channels_first = fields.Number();
  DATAOPS_RETURN_IF_ERROR(ReadReals(fields, "mean", &spec->mean));
  DATAOPS_RETURN_IF_ERROR(ReadReals(fields, "std", &spec->deviation));
  DATAOPS_RETURN_IF_ERROR(ReadReals(fields, "fill", &spec->fill));
  if (const uint64_t like = fields.Number(); like > 0) spec->like = like - 1;
  spec->has_geometry = fields.Number();
  return CheckImageSpec(*spec);
}

Status CheckLike(const ImageSpec& spec, const std::vector<DecodedFeature>& features) {
  const ImageSpec* leader = *spec.like < features.size() ? features[*spec.like].image() : nullptr;
  if (leader == nullptr || leader->like)
    return Refuse("`like` must name an ImageFeature that has no `like` itself");
  if (leader->crop.kind != CropKind::kNone && !spec.has_size())
    return Refuse("`like` names an entry with a crop, and a crop needs a size");
  return {};
}

Status Named(const DecodedFeature& feature, const Status& status) {
  return status.ok() ? status
                     : Refuse(example::DescribeFeature(feature.name), ": ", status.message());
}

}  // namespace

uint64_t ArraySpec::values() const {
  uint64_t count = 1;
  for (size_t d = is_ragged(); d < shape.size(); ++d) count *= shape[d];
  return count;
}

Status ReadDescription(std::string_view description, DecodedFeatures* decoded) {
  FieldReader fields(description);
  if (const uint64_t version = fields.Number(); fields.ok() && version != kDescriptionVersion) {
    return Refuse("decoded features are described in version ", version,
                  ", but this release knows ", kDescriptionVersion);
  }
  decoded->in_context = fields.Number();
  for (uint64_t left = fields.Number(); left > 0 && fields.ok(); --left) {
    DecodedFeature& feature = decoded->features.emplace_back();
    feature.name = fields.Text();
    feature.key = fields.Text();
    const Status status = fields.Number()
                              ? ReadImageSpec(fields, &feature.spec.emplace<ImageSpec>())
                              : ReadArraySpec(fields, &feature.spec.emplace<ArraySpec>());
    if (fields.ok()) DATAOPS_RETURN_IF_ERROR(Named(feature, status));
  }
  if (!fields.ok()) return Refuse("the description of the decoded features is cut short");
  for (const DecodedFeature& feature : decoded->features) {
    if (feature.image() && feature.image()->like)
      DATAOPS_RETURN_IF_ERROR(Named(feature, CheckLike(*feature.image(), decoded->features)));
  }
  return {};
}

}  // namespace dataops::decode
