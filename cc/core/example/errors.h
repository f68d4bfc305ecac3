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

// What is wrong with a serialized Feature, or "". It continues "feature 'x' ".
std::string DiagnoseValues(const Column& column, Dialect dialect, std::string_view feature);

// The end of a message about a missing key: the keys that `record` has, those most like it first.
std::string ListKeys(const Schema& schema, std::string_view record, std::string_view wanted);

// The first few bytes, in hexadecimal.
std::string Preview(std::string_view bytes);

// Names a feature in a message.
std::string DescribeFeature(std::string_view key, Dialect dialect = Dialect::kExampleBatch);

}  // namespace dataops::example

#endif  // CC_CORE_EXAMPLE_ERRORS_H_
