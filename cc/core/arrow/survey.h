// Notes which features some records have, and what they hold, so that `scan` can infer its columns.
// A Loader surveys batches on its threads, and the results are merged.
#ifndef CC_CORE_ARROW_SURVEY_H_
#define CC_CORE_ARROW_SURVEY_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cc/core/example/schema.h"
#include "cc/core/load/batch_builder.h"

namespace dataops::arrow {

inline constexpr size_t kMaxInferredColumns = 100'000;

// What a feature holds where it is of one kind.
struct Sighting {
  uint64_t records = 0;
  bool is_scalar = true;  // Whether it always has one value.
  bool is_text = true;
  std::string first_record = {};
};

struct Survey {
  // A feature that was seen with no kind alone has no sightings.
  using Features = std::map<std::string, std::map<example::Kind, Sighting>>;
  // The keys to look for, which must differ. Without them, it looks for all.
  using Wanted = std::optional<std::vector<std::string>>;

  // The products are Surveys. Malformed records are passed over, for the scan itself to report.
  static BatchFormat Format(Wanted features, Wanted lists);

  // `later` is of records that come after these.
  Status Merge(const Survey& later);

  Features features, lists;
  std::string first_malformed;  // The record and its problem.
};

}  // namespace dataops::arrow

#endif  // CC_CORE_ARROW_SURVEY_H_
