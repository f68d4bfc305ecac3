#include "cc/core/load/mixture.h"

#include <numeric>
#include <utility>

namespace dataops {

namespace {

constexpr uint64_t kMostSources = 4096;
constexpr uint64_t kLargestWeight = uint64_t{1} << 48;
constexpr uint64_t kMostRecords = uint64_t{1} << 56;

uint64_t MiddleOf(Range range) { return range.begin + range.size() / 2; }

}  // namespace

Status Mixture::Create(const Manifest& manifest, std::string_view description, bool sorts,
                       Mixture* mixture) {
  Mixture& made = *mixture = {};
  if (description.empty()) {
    made.records_ = made.sources_.emplace_back(manifest, Range{0, manifest.files()}).size();
    return {};
  }
  FieldReader fields(description);
  const uint64_t count = fields.Number();
  fields.Expect(count >= 1 && count <= kMostSources);
  for (uint64_t first_file = 0; fields.ok() && made.sources_.size() < count;) {
    const uint64_t files = fields.Number(), weight = fields.Number();
    if (!fields.Expect(files <= manifest.files() - first_file && weight - 1 < kLargestWeight))
      break;
    Selection& source = made.sources_.emplace_back(manifest, Range{first_file, first_file + files});
    first_file += files;
    source.ReadCuts(&fields);
    made.weights_before_.push_back(made.weights_before_.back() + weight);
    made.records_ += source.size();
    if (!fields.Expect(made.records_ <= kMostRecords && (count == 1 || source.size() > 0))) break;
    if (sorts) DATAOPS_RETURN_IF_ERROR(source.Sort());
  }
  if (fields.ok()) return {};
  return Status(Code::kInvalidArgument, "the selection is malformed, or does not fit these files");
}

Proportion Mixture::FirstHalfOf(Range sources) const {
  const uint64_t before = weights_before_[sources.begin];
  const uint64_t whole = weights_before_[sources.end] - before;
  return {weights_before_[MiddleOf(sources)] - before, whole, whole / 2};
}

Range Mixture::TurnsAt(Range positions, size_t source) const {
  for (Range sources{0, sources_.size()}; sources.size() > 1;) {
    const bool is_first = source < MiddleOf(sources);
    const Proportion share = is_first ? FirstHalfOf(sources) : FirstHalfOf(sources).Rest();
    positions = {share.Among(positions.begin), share.Among(positions.end)};
    (is_first ? sources.end : sources.begin) = MiddleOf(sources);
  }
  return positions;
}

std::vector<Turns> Mixture::Deal(const std::vector<Range>& positions) const {
  std::vector<Turns> dealt(sources_.size());
  uint64_t row = 0;
  for (const Range& range : positions) {
    std::vector<uint64_t> rows(range.size());
    std::iota(rows.begin(), rows.end(), std::exchange(row, row + range.size()));
    Deal({0, sources_.size()}, range.begin, std::move(rows), &dealt);
  }
  return dealt;
}

// `rows` take consecutive turns of `sources` together.
void Mixture::Deal(Range sources, uint64_t first_turn, std::vector<uint64_t> rows,
                   std::vector<Turns>* dealt) const {
  if (rows.empty()) return;
  if (sources.size() == 1) {
    Turns& own = (*dealt)[sources.begin];
    own.rows.insert(own.rows.end(), rows.begin(), rows.end());
    return AppendNumbers({first_turn, first_turn + rows.size()}, &own.turns);
  }
  const Proportion share = FirstHalfOf(sources);
  uint64_t credit = (__uint128_t{share.part} * first_turn + share.phase) % share.whole;
  std::vector<uint64_t> others(rows.size());
  size_t firsts = 0, seconds = 0;
  for (const uint64_t row : rows) {
    const bool is_first = (credit += share.part) >= share.whole;
    credit -= is_first ? share.whole : 0;
    rows[firsts] = others[seconds] = row;
    firsts += is_first;
    seconds += !is_first;
  }
  rows.resize(firsts);
  others.resize(seconds);
  const uint64_t before = share.Among(first_turn);
  Deal({sources.begin, MiddleOf(sources)}, before, std::move(rows), dealt);
  Deal({MiddleOf(sources), sources.end}, first_turn - before, std::move(others), dealt);
}

}  // namespace dataops
