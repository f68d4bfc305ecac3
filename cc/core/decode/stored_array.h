// Finds the values in a serialized tensor or a .npy file, for ReadArray and `dataops inspect`.
#ifndef CC_CORE_DECODE_STORED_ARRAY_H_
#define CC_CORE_DECODE_STORED_ARRAY_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "cc/core/base/status.h"
#include "cc/core/decode/array.h"

namespace dataops::decode {

struct StoredArray {
  DType dtype = DType::kUint8;
  std::vector<int64_t> shape;
  std::string_view values;  // As many bytes as the dtype and shape need.
  bool is_big_endian = false;
  bool is_column_major = false;
};

// An error's message continues "feature 'x' ".
Status OpenTensor(std::string_view bytes, StoredArray* array);
Status OpenNpy(std::string_view bytes, StoredArray* array);

// Any other byte than 0 or 1 is undefined as a bool.
inline void MakeBools(char* bytes, size_t size) {
  for (size_t i = 0; i < size; ++i) bytes[i] = bytes[i] != 0;
}

// Writes the values little-endian and row by row.
void CopyValues(const StoredArray& array, char* out);

}  // namespace dataops::decode

#endif  // CC_CORE_DECODE_STORED_ARRAY_H_
