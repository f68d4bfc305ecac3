// Recognises files that are not TFRecord files. The Scanner asks when a file does not begin with a
// record, so that a Parquet file gets an error that names it and is never skipped as damage.
#ifndef CC_CORE_FORMAT_OTHER_FORMATS_H_
#define CC_CORE_FORMAT_OTHER_FORMATS_H_

#include <cstdint>
#include <optional>
#include <string_view>

namespace dataops {

// How much of a file's start tells its format.
inline constexpr size_t kHeadBytes = 512;

struct OtherFormat {
  const char* name;  // Such as "Parquet".
  // A codec may leave a few records readable. The Scanner must not salvage those.
  bool is_codec = false;
  bool has_signature = false;  // Otherwise it is a guess, as for text.
};

// `head` is the start of `size` bytes.
std::optional<OtherFormat> GuessOtherFormat(std::string_view head, uint64_t size);

// Whether `head` has no control character but white space. A record's length has zero bytes.
bool IsText(std::string_view head);

}  // namespace dataops

#endif  // CC_CORE_FORMAT_OTHER_FORMATS_H_
