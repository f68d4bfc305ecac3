#include "cc/core/example/errors.h"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <utility>

#include "cc/core/base/status.h"
#include "cc/core/example/steps.h"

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

std::string WrongLength(const Column& column, size_t count) {
  if (column.layout == Layout::kFixed && count != column.width) {
    return Concat("has the wrong length: expected ", Values(column.width), ", found ", count);
  }
  if (column.layout == Layout::kPadded && count % column.width != 0) {
    return Concat("has the wrong length: expected a multiple of ", Values(column.width), ", found ",
                  count);
  }
  return "";
}

std::string DiagnoseSteps(const Column& column, std::string_view feature_list) {
  Cursor steps = Cursor::Over(feature_list);
  for (size_t step = 0; !steps.empty(); ++step) {
    const std::string_view rest(steps.at, steps.size());
    std::string problem;
    if (Cursor ahead = steps, feature; ahead.Accept(kDelimited1) && ahead.Message(&feature)) {
      problem = DiagnoseValues(column, Dialect::kFeatureLists, {feature.at, feature.size()});
    }
    if (List list; problem.empty() && !OpenStep(&steps, column.kind, &list)) {
      problem = Concat("is malformed: expected a Feature, found bytes ", Preview(rest));
    }
    if (!problem.empty()) return Concat("at step ", step, " ", problem);
  }
  return "";
}

std::string DiagnoseFeature(const Schema& schema, const Column& column, bool has_default,
                            std::string_view feature) {
  const bool lists = schema.dialect() == Dialect::kFeatureLists;
  if (!schema.IsMissing(feature)) {
    return lists ? DiagnoseSteps(column, feature)
                 : DiagnoseValues(column, schema.dialect(), feature);
  }
  if (column.layout != Layout::kFixed || has_default) return "";
  if (lists) return "is required without allow_missing=True: found no such key";
  return Concat("is required and has no default: expected ", NameOf(column.kind), " with ",
                Values(column.width), ", found ",
                feature.data() == nullptr ? "no such key" : "a feature with no kind");
}

// Long keys are told apart by their start.
constexpr size_t kComparedBytes = 64;

// How many letters must be added, dropped or replaced. Another letter case is a quarter of one.
size_t Distance(std::string_view a, std::string_view b) {
  constexpr size_t kEdit = 4;
  a = a.substr(0, kComparedBytes);
  b = b.substr(0, kComparedBytes);
  size_t row[kComparedBytes + 1];
  for (size_t j = 0; j <= b.size(); ++j) row[j] = j * kEdit;
  for (const uint8_t letter : a) {
    size_t diagonal = std::exchange(row[0], row[0] + kEdit);
    for (size_t j = 0; j < b.size(); ++j) {
      const uint8_t other = b[j];
      const size_t change = letter == other                               ? 0
                            : std::tolower(letter) == std::tolower(other) ? 1
                                                                          : kEdit;
      const size_t best = std::min({diagonal + change, row[j] + kEdit, row[j + 1] + kEdit});
      diagonal = std::exchange(row[j + 1], best);
    }
  }
  return row[b.size()];
}

}  // namespace

std::string Preview(std::string_view bytes) {
  constexpr size_t kShown = 8;
  return Hex(bytes.substr(0, kShown)) + (bytes.size() > kShown ? " ..." : "");
}

std::string DiagnoseValues(const Column& column, Dialect dialect, std::string_view feature) {
  const char* const kind = NameOf(column.kind);
  if (feature.empty()) return WrongLength(column, 0);
  if (HasUnknownKind(feature)) {
    return Concat("has the wrong type: expected ", kind, ", found an unknown kind (bytes ",
                  Preview(feature), ")");
  }
  if (const Kind found = static_cast<Kind>(feature[0]); found != column.kind) {
    return Concat("has the wrong type: expected ", kind, ", found ", NameOf(found));
  }

  List list;
  if (!OpenList(feature, column.kind, dialect, &list)) {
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
  return WrongLength(column, count);
}

std::string ListKeys(const Schema& schema, std::string_view record, std::string_view wanted) {
  constexpr size_t kShown = 20, kMostCompared = 100'000;
  std::vector<std::string_view> keys = schema.KeysIn(record);
  const bool lists = schema.dialect() == Dialect::kFeatureLists;
  std::string text =
      schema.dialect() == Dialect::kContext ? "; the context has" : "; the record has";
  if (keys.empty()) return text + (lists ? " no feature lists" : " no features");
  const size_t count = keys.size();
  keys.resize(std::min(count, kMostCompared));
  std::vector<std::pair<size_t, std::string_view>> ranked;
  for (const std::string_view key : keys) ranked.emplace_back(Distance(wanted, key), key);
  std::sort(ranked.begin(), ranked.end());
  for (size_t i = 0; i < std::min(count, kShown); ++i) {
    const std::string_view key = ranked[i].second;
    text += Concat(i > 0 ? ", '" : " '", key.substr(0, kComparedBytes),
                   key.size() > kComparedBytes ? "...'" : "'");
  }
  return count > kShown ? Concat(text, " and ", count - kShown, " more") : text;
}

std::string DescribeFeature(std::string_view key, Dialect dialect) {
  constexpr size_t kShown = 200;
  return Concat(dialect == Dialect::kFeatureLists ? "feature list '" : "feature '",
                key.substr(0, kShown), key.size() > kShown ? "...'" : "'");
}

std::string Diagnose(const Schema& schema, const std::vector<bool>& has_default,
                     std::string_view record) {
  const std::vector<Column>& columns = schema.columns();
  std::vector<std::string_view> features(columns.size());
  if (Defect defect; !schema.Locate(record, {}, features.data(), &defect)) {
    return Concat(
        IsOfSequence(schema.dialect()) ? "malformed SequenceExample" : "malformed Example",
        ": expected ", defect.expected, " at byte ", defect.offset, " of ", record.size(),
        defect.key.data() == nullptr ? ""
                                     : " (" + DescribeFeature(defect.key, schema.dialect()) + ")",
        ", found bytes ", Preview(record.substr(defect.offset)));
  }
  for (size_t c = 0; c < columns.size(); ++c) {
    const std::string problem = DiagnoseFeature(schema, columns[c], has_default[c], features[c]);
    if (problem.empty()) continue;
    return Concat(DescribeFeature(columns[c].key, schema.dialect()), " ", problem,
                  features[c].data() == nullptr ? ListKeys(schema, record, columns[c].key) : "");
  }
  return "";
}

}  // namespace dataops::example
