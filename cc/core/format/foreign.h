// Recognises files that are not TFRecord files, so that they never pass for damaged ones.
#ifndef CC_CORE_FORMAT_FOREIGN_H_
#define CC_CORE_FORMAT_FOREIGN_H_

#include <cstdint>
#include <optional>
#include <string_view>

namespace dataops {

// How much of a file's start tells its format.
inline constexpr size_t kHeadBytes = 512;

struct ForeignFormat {
  const char* name;  // Such as "Parquet".
  // Records that a codec left as they were would be a few of many, so none is looked for.
  bool is_codec = false;
  bool has_signature = false;  // Otherwise its bytes merely look the part, as text does.
};

// `head` is the start of `size` bytes.
std::optional<ForeignFormat> GuessForeignFormat(std::string_view head, uint64_t size);

// Whether `head` has no control character but white space. A record's length has zero bytes.
bool IsText(std::string_view head);

}  // namespace dataops

#endif  // CC_CORE_FORMAT_FOREIGN_H_
