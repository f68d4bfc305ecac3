#include "cc/core/load/mixture.h"

#include <map>
#include <numeric>
#include <utility>

namespace dataops {

namespace {

constexpr uint64_t kMaxSources = 4096;
constexpr uint64_t kMaxWeight = uint64_t{1} << 48;
constexpr uint64_t kMaxRecords = uint64_t{1} << 56;

uint64_t MiddleOf(Range range) { return range.begin + range.size() / 2; }

// The manifest lists the files of each source, even if they are those of another. Pointing such
// sources at the same entries lets them share open files, indexes and reads.
class FileAliases {
 public:
  explicit FileAliases(const Manifest& manifest) : manifest_(manifest) {}

  // An earlier range of the manifest with the same files, or else `files`.
  Range Resolve(Range files) {
    for (size_t file = files.begin; file < files.end; ++file) {
      if (first_entries_.emplace(manifest_.path(file), file).second)
        bytes_ += manifest_.summary(file).stream_bytes;
    }
    if (files.size() == 0) return files;
    const size_t first = first_entries_[manifest_.path(files.begin)];
    for (size_t i = 0; i < files.size(); ++i) {
      if (manifest_.path(first + i) != manifest_.path(files.begin + i) ||
          manifest_.summary(first + i).ToRow() != manifest_.summary(files.begin + i).ToRow())
        return files;
    }
    return {first, first + files.size()};
  }
  uint64_t bytes() const { return bytes_; }  // Of the distinct files so far.

 private:
  const Manifest& manifest_;
  std::map<std::string_view, size_t> first_entries_;
  uint64_t bytes_ = 0;
};

}  // namespace

Status Mixture::Create(const Manifest& manifest, std::string_view description, bool sorts,
                       Mixture* mixture) {
  Mixture& made = *mixture = {};
  if (description.empty()) {
    made.records_ = made.sources_.emplace_back(manifest, Range{0, manifest.files()}).size();
    made.file_bytes_ = manifest.stream_bytes();
    return {};
  }
  FileAliases aliases(manifest);
  FieldReader fields(description);
  const uint64_t count = fields.Number();
  fields.Expect(count >= 1 && count <= kMaxSources);
  for (uint64_t first_file = 0; fields.ok() && made.sources_.size() < count;) {
    const uint64_t files = fields.Number(), weight = fields.Number();
    if (!fields.Expect(files <= manifest.files() - first_file && weight - 1 < kMaxWeight)) break;
    Selection& source =
        made.sources_.emplace_back(manifest, aliases.Resolve({first_file, first_file + files}));
    first_file += files;
    source.ReadFilters(&fields);
    made.weights_before_.push_back(made.weights_before_.back() + weight);
    made.records_ += source.size();
    if (!fields.Expect(made.records_ <= kMaxRecords && (count == 1 || source.size() > 0))) break;
    if (sorts) DATAOPS_RETURN_IF_ERROR(source.Sort());
  }
  made.file_bytes_ = aliases.bytes();
  if (fields.ok()) return {};
  return Status(Code::kInvalidArgument, "the selection is malformed, or does not fit these files");
}

Proportion Mixture::FirstHalfOf(Range sources) const {
  const uint64_t before = weights_before_[sources.begin];
  const uint64_t whole = weights_before_[sources.end] - before;
  return {weights_before_[MiddleOf(sources)] - before, whole, whole / 2};
}

Range Mixture::SourcePositions(Range positions, size_t source) const {
  for (Range sources{0, sources_.size()}; sources.size() > 1;) {
    const bool is_first = source < MiddleOf(sources);
    const Proportion share = is_first ? FirstHalfOf(sources) : FirstHalfOf(sources).Rest();
    positions = {share.Among(positions.begin), share.Among(positions.end)};
    (is_first ? sources.end : sources.begin) = MiddleOf(sources);
  }
  return positions;
}

std::vector<SourceRows> Mixture::Assign(const std::vector<Range>& positions) const {
  std::vector<SourceRows> assigned(sources_.size());
  uint64_t row = 0;
  for (const Range& range : positions) {
    std::vector<uint64_t> rows(range.size());
    std::iota(rows.begin(), rows.end(), std::exchange(row, row + range.size()));
    Assign({0, sources_.size()}, range.begin, std::move(rows), &assigned);
  }
  return assigned;
}

// `rows` are at consecutive positions of `sources` together.
void Mixture::Assign(Range sources, uint64_t first_position, std::vector<uint64_t> rows,
                     std::vector<SourceRows>* assigned) const {
  if (rows.empty()) return;
  if (sources.size() == 1) {
    SourceRows& own = (*assigned)[sources.begin];
    own.rows.insert(own.rows.end(), rows.begin(), rows.end());
    return AppendNumbers({first_position, first_position + rows.size()}, &own.positions);
  }
  const Proportion share = FirstHalfOf(sources);
  uint64_t credit = (__uint128_t{share.part} * first_position + share.phase) % share.whole;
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
  const uint64_t before = share.Among(first_position);
  Assign({sources.begin, MiddleOf(sources)}, before, std::move(rows), assigned);
  Assign({MiddleOf(sources), sources.end}, first_position - before, std::move(others), assigned);
}

}  // namespace dataops
