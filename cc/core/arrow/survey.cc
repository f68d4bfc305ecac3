#include "cc/core/arrow/survey.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "cc/core/arrow/utf8.h"
#include "cc/core/example/errors.h"
#include "cc/core/example/steps.h"

namespace dataops::arrow {
namespace {

using example::Cursor;
using example::Dialect;
using example::Kind;
using example::List;
using example::Schema;

Status CheckColumnCount(size_t count) {
  if (count <= kMaxInferredColumns) return {};
  return Error(Code::kInvalidArgument, "the records have more than ", kMaxInferredColumns,
               " different features; name those that are wanted");
}

std::vector<example::Column> ColumnsToSurvey(const RecordBatch& batch, Dialect dialect,
                                             const Survey::Wanted& wanted) {
  std::vector<example::Column> columns;
  const auto add = [&](std::string_view key) {
    columns.push_back({std::string(key), Kind::kBytes, example::Layout::kJoined});
  };
  if (wanted) {
    std::for_each(wanted->begin(), wanted->end(), add);
    return columns;
  }
  const Schema empty({}, dialect);
  std::unordered_set<std::string_view> seen;
  std::vector<std::string_view> previous;
  for (const std::string_view record : batch.records) {
    std::vector<std::string_view> keys = empty.KeysIn(record);
    if (keys == previous) continue;
    for (const std::string_view key : keys) {
      if (seen.insert(key).second) add(key);
      if (columns.size() > kMaxInferredColumns) return columns;
    }
    previous = std::move(keys);
  }
  return columns;
}

// What one batch shows of one key.
struct Tally {
  // Notes a serialized Feature, and returns the sighting of its kind if it has one.
  Sighting* Note(std::string_view feature, Dialect dialect) {
    if (feature.empty() || example::HasUnknownKind(feature)) return nullptr;
    const Kind kind = static_cast<Kind>(feature[0]);
    List list;
    if (!OpenList(feature, kind, dialect, &list)) return nullptr;
    Sighting& sighting = kinds[kind];
    const size_t count = CountValues(list, kind);
    sighting.is_scalar &= count == 1;
    if (kind != Kind::kBytes || !sighting.is_text) return &sighting;
    ReadStrings(list.bytes, count,
                [&](size_t, std::string_view value) { sighting.is_text &= IsUtf8(value); });
    return &sighting;
  }

  // The same for a FeatureList, whose kind is that of its first step that has one.
  Sighting* NoteSteps(std::string_view feature_list) {
    Sighting* first = nullptr;
    char first_kind = 0;
    Cursor steps = Cursor::Over(feature_list);
    for (Cursor step; steps.Accept(example::kDelimited1) && steps.Message(&step);) {
      if (step.empty() || (first != nullptr && *step.at != first_kind)) continue;
      if (Sighting* const sighting = Note({step.at, step.size()}, Dialect::kFeatureLists))
        first = sighting, first_kind = *step.at;
    }
    return first;
  }

  bool is_present = false;
  std::map<Kind, Sighting> kinds;
};

Status SurveyMap(const RecordBatch& batch, const DescribeRow& describe_row, bool is_lists,
                 const Survey::Wanted& wanted, Survey* survey) {
  const Dialect dialect = is_lists ? Dialect::kFeatureLists : Dialect::kExampleBatch;
  const Schema schema(ColumnsToSurvey(batch, dialect, wanted), dialect);
  const size_t count = schema.columns().size();
  DATAOPS_RETURN_IF_ERROR(CheckColumnCount(count));
  if (batch.records.empty() || (is_lists && count == 0)) return {};
  const example::KeyOrder order =
      is_lists ? example::KeyOrder() : schema.LearnOrder(batch.records[0]);
  std::vector<Tally> tallies(count);
  std::vector<std::string_view> cells;
  for (size_t row = 0; row < batch.records.size(); ++row) {
    cells.assign(count, {});
    if (example::Defect defect; !schema.Locate(batch.records[row], order, cells.data(), &defect)) {
      if (survey->first_malformed.empty())
        survey->first_malformed =
            Concat(describe_row(row), ": ", Diagnose(schema, {}, batch.records[row]));
      continue;
    }
    for (size_t c = 0; c < count; ++c) {
      if (cells[c].data() == nullptr) continue;
      Tally& tally = tallies[c];
      tally.is_present = true;
      Sighting* const sighting =
          is_lists ? tally.NoteSteps(cells[c]) : tally.Note(cells[c], dialect);
      if (sighting && sighting->records++ == 0) sighting->first_record = describe_row(row);
    }
  }
  Survey::Features& found = is_lists ? survey->lists : survey->features;
  for (size_t c = 0; c < count; ++c) {
    if (tallies[c].is_present) found[schema.columns()[c].key] = std::move(tallies[c].kinds);
  }
  return {};
}

void MergeFeatures(const Survey::Features& later, Survey::Features* all) {
  for (const auto& [key, kinds] : later) {
    auto& known = (*all)[key];
    for (const auto& [kind, more] : kinds) {
      Sighting& sighting = known[kind];
      if (sighting.records == 0) sighting.first_record = more.first_record;
      sighting.records += more.records;
      sighting.is_scalar &= more.is_scalar;
      sighting.is_text &= more.is_text;
    }
  }
}

}  // namespace

BatchFormat Survey::Format(Wanted features, Wanted lists) {
  BatchFormat format;
  format.parse = [features = std::move(features), lists = std::move(lists)](
                     const RecordBatch& batch, const DescribeRow& describe_row, std::any* product,
                     uint64_t*) {
    Survey survey;
    DATAOPS_RETURN_IF_ERROR(SurveyMap(batch, describe_row, /*is_lists=*/false, features, &survey));
    DATAOPS_RETURN_IF_ERROR(SurveyMap(batch, describe_row, /*is_lists=*/true, lists, &survey));
    *product = std::move(survey);
    return Status();
  };
  format.copies_below = SIZE_MAX;
  return format;
}

Status Survey::Merge(const Survey& later) {
  MergeFeatures(later.features, &features);
  MergeFeatures(later.lists, &lists);
  if (first_malformed.empty()) first_malformed = later.first_malformed;
  return CheckColumnCount(features.size() + lists.size());
}

}  // namespace dataops::arrow
