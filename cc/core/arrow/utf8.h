// Tells text from other bytes. Arrow's consumers trust that what is called text is UTF-8.
#ifndef CC_CORE_ARROW_UTF8_H_
#define CC_CORE_ARROW_UTF8_H_

#include <string>
#include <string_view>

namespace dataops::arrow {

bool IsAscii(std::string_view bytes);
// As Python's decoder has it: no surrogates, no long forms, and nothing above U+10FFFF.
bool IsUtf8(std::string_view bytes);

// For a C string. NULs and bytes that are not UTF-8 are spelled like \xff.
std::string AsText(std::string_view bytes);

}  // namespace dataops::arrow

#endif  // CC_CORE_ARROW_UTF8_H_
