// Explains why a record cannot be decoded. The decoder only says that one cannot, which keeps its
// loops small.
#ifndef CC_CORE_EXAMPLE_ERRORS_H_
#define CC_CORE_EXAMPLE_ERRORS_H_

#include <string>
#include <string_view>
#include <vector>

#include "cc/core/example/schema.h"

namespace dataops::example {

// The first thing wrong with `record`, or "" if nothing is. `has_default` has a flag a column,
// which for a feature list says that it may be missing.
std::string Diagnose(const Schema& schema, const std::vector<bool>& has_default,
                     std::string_view record);

// Names a feature in a message.
std::string DescribeFeature(std::string_view key, Dialect dialect = Dialect::kExampleBatch);

}  // namespace dataops::example

#endif  // CC_CORE_EXAMPLE_ERRORS_H_
