#include "cc/core/arrow/utf8.h"

#include <cstdint>

#include "cc/core/base/bytes.h"

namespace dataops::arrow {
namespace {

// The bytes of the character that `bytes` begins with, or 0 if it begins with none.
size_t CharacterBytes(std::string_view bytes) {
  const uint8_t lead = bytes[0];
  if (lead < 0x80) return 1;
  const size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (lead < 0xc2 || lead > 0xf4 || bytes.size() < size) return 0;
  const uint8_t least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  const uint8_t most = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  if (const uint8_t second = bytes[1]; second < least || second > most) return 0;
  for (size_t i = 2; i < size; ++i) {
    if ((bytes[i] & 0xc0) != 0x80) return 0;
  }
  return size;
}

}  // namespace

bool IsAscii(std::string_view bytes) {
  uint8_t bits = 0;
  for (const char byte : bytes) bits |= byte;  // With no way out, the loop is vectorised.
  return bits < 0x80;
}

bool IsUtf8(std::string_view bytes) {
  constexpr uint64_t kHighBits = 0x8080808080808080;
  while (!bytes.empty()) {
    const bool is_plain = bytes.size() >= 8 && (Load<uint64_t>(bytes.data()) & kHighBits) == 0;
    const size_t size = is_plain ? 8 : CharacterBytes(bytes);
    if (size == 0) return false;
    bytes.remove_prefix(size);
  }
  return true;
}

std::string AsText(std::string_view bytes) {
  constexpr char kDigits[] = "0123456789abcdef";
  std::string text;
  while (!bytes.empty()) {
    const uint8_t lead = bytes[0];
    const size_t size = lead == 0 ? 0 : CharacterBytes(bytes);
    text.append(bytes.substr(0, size));
    if (size == 0) text += {'\\', 'x', kDigits[lead >> 4], kDigits[lead & 15]};
    bytes.remove_prefix(size + (size == 0));
  }
  return text;
}

}  // namespace dataops::arrow
