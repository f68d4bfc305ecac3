#include "cc/core/load/row_source.h"

#include <algorithm>
#include <numeric>

namespace dataops {
namespace {

// In place of a mixture's number of sources, so that earlier releases refuse it.
constexpr std::string_view kRowsMark = "DOPSROWS";
constexpr uint64_t kMaxRows = uint64_t{1} << 56;
constexpr uint64_t kTableBytes = 64;  // That a window holds for each record, to find its steps.
// The first batch waits for every record of its window, however small. So a window has at most this
// many, or else one for each so many of its bytes.
constexpr uint64_t kManyWindowRecords = 1 << 19, kLeastRecordBytes = 512;

bool GiveEqualArrays(const rows::RowSpec& a, const rows::RowSpec& b) {
  const auto ours = a.Outputs(-1), theirs = b.Outputs(-1);
  return std::equal(ours.begin(), ours.end(), theirs.begin(), theirs.end(),
                    [](const decode::DecodedOutput& x, const decode::DecodedOutput& y) {
                      return x.name == y.name && x.dtype == y.dtype && x.shape == y.shape;
                    });
}

}  // namespace

bool RowSource::AreDescribedBy(std::string_view description) {
  return description.substr(0, kRowsMark.size()) == kRowsMark;
}

Status RowSource::Create(const Manifest& manifest, std::string_view description,
                         uint64_t window_bytes, Mixture* mixture, std::vector<RowSource>* sources) {
  FieldReader fields(description.substr(kRowsMark.size()));
  DATAOPS_RETURN_IF_ERROR(Mixture::Create(manifest, fields.Text(), /*sorts=*/true, mixture));
  const size_t count = mixture->sources().size();
  uint64_t all_rows = 0;
  for (const Selection& records : mixture->sources()) {
    RowSource& source = sources->emplace_back();
    DATAOPS_RETURN_IF_ERROR(rows::RowSpec::Create(fields.Text(), &source.spec_));
    DATAOPS_RETURN_IF_ERROR(rows::RowLayout::Parse(fields.Text(), records.size(),
                                                   records.spans().size(), &source.layout_));
    for (const rows::RecordBlock& block : source.layout_.blocks)
      source.first_rows_.push_back(source.size() + block.rows);
    if ((all_rows += source.size()) > kMaxRows || (count > 1 && source.size() == 0) ||
        !GiveEqualArrays(source.spec(), sources->front().spec()))
      return Status(Code::kInvalidArgument, "these sources of rows cannot be mixed");
    const uint64_t bytes = records.bytes() + records.size() * kTableBytes;
    const uint64_t most = std::max(kManyWindowRecords, window_bytes / kLeastRecordBytes);
    const uint64_t windows =
        std::max(DivideUp(bytes, std::max<uint64_t>(window_bytes / count, 1)),
                 DivideUp(records.size(), std::max<uint64_t>(most / count, 1)));
    source.windows_ =
        std::max<uint64_t>(std::min<uint64_t>(windows, source.layout_.blocks.size()), 1);
  }
  return {};
}

RowSource::Deal RowSource::DealBlocks(uint64_t key) const {
  const size_t blocks = layout_.blocks.size();
  Deal deal{std::vector<uint32_t>(blocks), std::vector<uint64_t>(windows_ + 1)};
  std::vector<uint32_t> stripe(windows_);
  std::iota(stripe.begin(), stripe.end(), 0);
  Random random(key);
  const size_t rotation = random.Below(blocks);
  for (size_t i = 0; i < blocks; ++i) {
    if (i % windows_ == 0) random.Shuffle(&stripe);
    const size_t block = (i + rotation) % blocks;
    deal.window_of[block] = stripe[i % windows_];
    deal.first_rows[deal.window_of[block] + 1] += layout_.blocks[block].rows;
  }
  std::partial_sum(deal.first_rows.begin(), deal.first_rows.end(), deal.first_rows.begin());
  return deal;
}

}  // namespace dataops
