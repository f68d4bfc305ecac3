#include "cc/core/decode/image_outputs.h"

#include <algorithm>

#include "cc/core/base/crc32c.h"
#include "cc/core/base/random.h"
#include "cc/core/decode/render.h"

namespace dataops::decode {
namespace {

template <typename To, typename From>
void StoreGeometry(char* out, std::initializer_list<From> values) {
  std::copy(values.begin(), values.end(), reinterpret_cast<To*>(out));
}

}  // namespace

Status WriteImage(const ImageSpec& spec, const DecodedFeature& leader, Size led, uint64_t row_seed,
                  Size size, ImageReader& reader, const ImageOutputs& outputs) {
  const uint64_t seed = HashPair(row_seed, Crc32c(leader.name.data(), leader.name.size()));
  const Size own = reader.header().size;
  const View view = ScaleView(ChooseView(*leader.image(), led, seed), led, own);
  DATAOPS_RETURN_IF_ERROR(RenderImage(spec, view, size, reader, outputs[0]));
  if (!spec.has_geometry) return {};
  StoreGeometry<float>(
      outputs[1], {view.rows.begin, view.columns.begin, view.rows.length, view.columns.length});
  StoreGeometry<bool>(outputs[2], {view.is_flipped});
  StoreGeometry<int32_t>(outputs[3], {own.height, own.width});
  return {};
}

}  // namespace dataops::decode
