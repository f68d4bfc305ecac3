#include "cc/core/example/steps.h"

#include <algorithm>
#include <string_view>

namespace dataops::example {

bool OpenAnyStep(Cursor* steps, Kind kind, List* list) {
  uint32_t length;
  if (!steps->Accept(kDelimited1) || !steps->Varint(&length)) return false;
  const std::string_view feature(steps->at, std::min<size_t>(length, steps->size()));
  *list = {{steps->at, steps->at}};
  if (length > 0 && !OpenList(feature, kind, Dialect::kFeatureLists, list)) return false;
  steps->at = list->bytes.end;
  return length != 2 || feature[1] == 0;
}

}  // namespace dataops::example
