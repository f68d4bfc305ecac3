#include "cc/core/load/split_by_value.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/crc32c.h"
#include "cc/core/base/random.h"
#include "cc/core/example/schema.h"
#include "cc/core/load/loader.h"

namespace dataops {
namespace {

uint64_t WordOfBytes(std::string_view value) {
  return uint64_t{value.size()} << 32 | Crc32c(value.data(), value.size());
}

// For one thread.
class FeatureHasher {
 public:
  FeatureHasher(const example::Schema& schema, std::string_view first_record)
      : schema_(schema), order_(schema.LearnOrder(first_record)) {}

  // False if the record has no value of the feature, or is no Example.
  bool Add(std::string_view record, uint64_t* point) {
    using example::Kind;
    std::string_view feature;
    example::Defect defect;
    if (!schema_.Locate(record, order_, &feature, &defect) || feature.empty() ||
        example::HasUnknownKind(feature))
      return false;
    const auto kind = static_cast<Kind>(feature[0]);
    example::List list;
    if (!OpenList(feature, kind, schema_.dialect(), &list)) return false;
    const size_t count = CountValues(list, kind);
    if (count == 0) return false;
    const auto add = [&](uint64_t word) { *point = HashPair(*point, word); };
    if (kind == Kind::kBytes) {
      return example::ReadStrings(list.bytes, count,
                                  [&](size_t, std::string_view value) { add(WordOfBytes(value)); });
    }
    if (kind == Kind::kFloat) {
      floats_.resize(count);
      if (!ReadFloats(list, floats_.data(), count)) return false;
      for (const float value : floats_) add(Load<uint32_t>(&value));
      return true;
    }
    integers_.resize(count);
    if (!ReadInt64s(list, integers_.data(), count)) return false;
    std::for_each(integers_.begin(), integers_.end(), add);
    return true;
  }

 private:
  const example::Schema& schema_;
  const example::KeyOrder order_;
  std::vector<float> floats_;
  std::vector<int64_t> integers_;
};

struct AssignedBatch {
  std::vector<uint16_t> parts;
  decode::Array slots = {};
};

std::vector<uint16_t> PartsOf(const std::vector<std::string_view>& records, const SplitRule& rule,
                              const example::Schema& schema) {
  if (records.empty()) return {};
  std::vector<uint16_t> parts(records.size(), SplitRule::kNoValue);
  FeatureHasher hasher(schema, records.front());
  for (size_t row = 0; row < records.size(); ++row) {
    uint64_t point = rule.feature ? rule.seed : HashPair(rule.seed, WordOfBytes(records[row]));
    if (rule.feature && !hasher.Add(records[row], &point)) continue;
    parts[row] =
        std::upper_bound(rule.bounds.begin(), rule.bounds.end(), point) - rule.bounds.begin();
  }
  return parts;
}

BatchFormat AssigningFormat(const SplitRule& rule) {
  const auto schema = std::make_shared<const example::Schema>(
      std::vector<example::Column>{{rule.feature.value_or("")}}, example::Dialect::kExampleBatch);
  BatchFormat format;
  format.parse = [rule, schema](const RecordBatch& batch, const DescribeRow&, std::any* product,
                                uint64_t*) {
    *product = AssignedBatch{PartsOf(batch.records, rule, *schema)};
    return Status();
  };
  format.copies_below = SIZE_MAX;
  format.numbers_records = true;
  format.append = [](std::vector<decode::Array> arrays, std::any* product) {
    std::any_cast<AssignedBatch>(product)->slots = std::move(arrays.front());
  };
  return format;
}

}  // namespace

Status AssignParts(FileSystemRef files, const std::shared_ptr<const Manifest>& manifest,
                   IndexOptions index, const SplitRule& rule, const Cancelled& cancelled,
                   std::vector<uint16_t>* parts) {
  constexpr uint64_t kBatchBytes = 1 << 20;
  parts->assign(manifest->slots(), SplitRule::kDamaged);
  if (parts->empty()) return {};
  ScheduleOptions schedule;
  schedule.batch_size = 1 + kBatchBytes / (1 + manifest->stream_bytes() / manifest->slots());
  std::shared_ptr<const LoadPlan> plan;
  DATAOPS_RETURN_IF_ERROR(LoadPlan::Create(manifest, schedule, {}, &plan));
  LoaderOptions options;
  options.index = std::move(index);
  // Whoever reads the parts reports the damage.
  options.policy = DamagePolicy(UINT64_MAX, [](const std::string&) {});
  options.threads = LoaderOptions::ThreadsFor(0);
  options.format = AssigningFormat(rule);
  Loader loader(std::move(files), plan, std::move(options));
  loader.Request({0, plan->schedule().batches()});
  while (loader.HasRequests()) {
    if (cancelled()) return CancelledError();
    std::any product;
    DATAOPS_RETURN_IF_ERROR(loader.Next(cancelled, &product));
    const auto* const batch = std::any_cast<AssignedBatch>(&product);
    for (size_t row = 0; batch != nullptr && row < batch->parts.size(); ++row)
      (*parts)[Load<uint64_t>(batch->slots.block->data() + 8 * row)] = batch->parts[row];
  }
  return {};
}

}  // namespace dataops
