#include "cc/core/example/errors.h"

#include <cstdint>

#include "cc/core/base/status.h"

namespace dataops::example {
namespace {

const char* NameOf(Kind kind) {
  return kind == Kind::kBytes ? "bytes_list" : kind == Kind::kFloat ? "float_list" : "int64_list";
}

std::string Hex(std::string_view bytes) {
  constexpr char kDigits[] = "0123456789abcdef";
  std::string text;
  for (const uint8_t byte : bytes) {
    if (!text.empty()) text += ' ';
    text += {kDigits[byte >> 4], kDigits[byte & 15]};
  }
  return text;
}

std::string Preview(std::string_view bytes) {
  constexpr size_t kShown = 8;
  return Hex(bytes.substr(0, kShown)) + (bytes.size() > kShown ? " ..." : "");
}

std::string Values(size_t count) { return Concat(count, count == 1 ? " value" : " values"); }

bool SkipValue(Kind kind, List* list) {
  Cursor& bytes = list->bytes;
  std::string_view text;
  uint64_t number;
  switch (kind) {
    case Kind::kBytes:
      return bytes.Accept(kDelimited1) && bytes.Bytes(&text);
    case Kind::kFloat:
      return (list->packed || bytes.Accept(kFixed1)) && bytes.Skip(sizeof(float));
    case Kind::kInt64:
      return (list->packed || bytes.Accept(kVarint1)) && bytes.Varint(&number);
  }
  return false;
}

std::string DiagnoseFeature(const Column& column, bool has_default, std::string_view feature) {
  const char* const kind = NameOf(column.kind);
  if (feature.empty()) {
    if (column.layout != Layout::kFixed || has_default) return "";
    return Concat("is required and has no default: expected ", kind, " with ", Values(column.width),
                  ", found ", feature.data() == nullptr ? "no such key" : "a feature with no kind");
  }
  if (HasUnknownKind(feature)) {
    return Concat("has the wrong type: expected ", kind, ", found an unknown kind (bytes ",
                  Preview(feature), ")");
  }
  if (const Kind found = static_cast<Kind>(feature[0]); found != column.kind) {
    return Concat("has the wrong type: expected ", kind, ", found ", NameOf(found));
  }

  List list;
  if (!OpenList(feature, column.kind, &list)) {
    return Concat("is malformed: expected a complete ", kind, ", found bytes ", Preview(feature));
  }
  size_t count = 0;
  for (; !list.bytes.empty(); ++count) {
    const std::string_view rest(list.bytes.at, list.bytes.size());
    if (!SkipValue(column.kind, &list)) {
      return Concat("is malformed: expected value ", count, " of its ", kind, ", found bytes ",
                    Preview(rest));
    }
  }
  if (column.layout == Layout::kFixed && count != column.width) {
    return Concat("has the wrong length: expected ", Values(column.width), ", found ", count);
  }
  if (column.layout == Layout::kPadded && count % column.width != 0) {
    return Concat("has the wrong length: expected a multiple of ", Values(column.width), ", found ",
                  count);
  }
  return "";
}

}  // namespace

std::string DescribeFeature(std::string_view key) {
  constexpr size_t kShown = 200;
  return Concat("feature '", key.substr(0, kShown), key.size() > kShown ? "...'" : "'");
}

std::string Diagnose(const Schema& schema, const std::vector<bool>& has_default,
                     std::string_view record) {
  const std::vector<Column>& columns = schema.columns();
  std::vector<std::string_view> features(columns.size());
  if (Defect defect; !schema.Locate(record, {}, features.data(), &defect)) {
    return Concat("malformed Example: expected ", defect.expected, " at byte ", defect.offset,
                  " of ", record.size(),
                  defect.key.data() == nullptr ? "" : " (" + DescribeFeature(defect.key) + ")",
                  ", found bytes ", Preview(record.substr(defect.offset)));
  }
  for (size_t c = 0; c < columns.size(); ++c) {
    const std::string problem = DiagnoseFeature(columns[c], has_default[c], features[c]);
    if (!problem.empty()) return Concat(DescribeFeature(columns[c].key), " ", problem);
  }
  return "";
}

}  // namespace dataops::example
