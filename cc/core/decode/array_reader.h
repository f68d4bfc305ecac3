// Reads one record's ArrayFeature, for BatchDecoder. An error's message continues "feature 'x' ".
#ifndef CC_CORE_DECODE_ARRAY_READER_H_
#define CC_CORE_DECODE_ARRAY_READER_H_

#include <string_view>
#include <vector>

#include "cc/core/decode/specs.h"
#include "cc/core/decode/stored_array.h"
#include "cc/core/example/feature_list.h"

namespace dataops::decode {

// A serialized tf.train.Feature.
struct StoredFeature {
  std::string_view bytes;
  example::Dialect dialect;
};

// For a feature that must hold exactly one string.
Status ReadOneString(StoredFeature feature, std::string_view* value);

// Why `feature` is not a well-formed list of that kind.
Status Malformed(StoredFeature feature, example::Kind kind);

// The kind of list that encoding="list" takes `feature` for. Either kind of number will do.
example::Kind KindOfNumbers(const ArraySpec& spec, StoredFeature feature);

// Narrows the `count` values of `list` into `out`. They are those of `feature` from index `first`
// on. Only messages need `feature`, which may be empty. Throws std::bad_alloc.
Status ReadNumbers(const ArraySpec& spec, StoredFeature feature, example::Kind kind,
                   const example::List& list, size_t first, size_t count, char* out);

// For a spec of a fixed shape. Throws std::bad_alloc.
Status ReadArray(const ArraySpec& spec, StoredFeature feature, char* out);

// A row of a ragged array. Its offset in the batch is known only once all rows have been read.
struct RaggedRow {
  std::vector<StoredArray> parts;
  std::vector<BlockRef> blocks;  // Hold the parts that are not views of the record.
  uint64_t bytes = 0;
};

// Each of the feature's strings adds its steps. Throws std::bad_alloc.
Status ReadRaggedRow(const ArraySpec& spec, StoredFeature feature, RaggedRow* row);

}  // namespace dataops::decode

#endif  // CC_CORE_DECODE_ARRAY_READER_H_
