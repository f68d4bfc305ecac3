// The protocol buffer wire format, read as leniently as TensorFlow's Example parser reads it.
#ifndef CC_CORE_EXAMPLE_WIRE_H_
#define CC_CORE_EXAMPLE_WIRE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace dataops::example {

// The first byte of a field: its number and its wire type.
inline constexpr uint8_t kVarint1 = 0x08;
inline constexpr uint8_t kDelimited1 = 0x0a;
inline constexpr uint8_t kFixed1 = 0x0d;
inline constexpr uint8_t kDelimited2 = 0x12;
inline constexpr uint8_t kDelimited3 = 0x1a;

// The unread bytes of a message. After a method has returned false, `at` is still within them.
struct Cursor {
  const char* at = nullptr;
  const char* end = nullptr;

  static Cursor Over(std::string_view bytes) { return {bytes.data(), bytes.data() + bytes.size()}; }

  bool empty() const { return at == end; }
  size_t size() const { return static_cast<size_t>(end - at); }

  // Consumes the next byte only if it is `tag`.
  bool Accept(uint8_t tag) {
    if (empty() || static_cast<uint8_t>(*at) != tag) return false;
    ++at;
    return true;
  }

  bool Skip(size_t bytes) {
    if (bytes > size()) return false;
    at += bytes;
    return true;
  }

  // Takes up to ten bytes, and drops the bits that do not fit in T.
  template <typename T>
  bool Varint(T* value) {
    if (__builtin_expect(!empty() && static_cast<uint8_t>(*at) < 0x80, true)) {
      *value = static_cast<T>(*at++);
      return true;
    }
    uint64_t bits = 0;
    for (int shift = 0; shift < 70 && !empty(); shift += 7) {
      const uint8_t byte = static_cast<uint8_t>(*at++);
      bits |= uint64_t{byte & 0x7fu} << shift;
      if (byte < 0x80) {
        *value = static_cast<T>(bits);
        return true;
      }
    }
    return false;
  }

  // A length and that many bytes.
  bool Bytes(std::string_view* bytes) {
    uint32_t length;
    if (!Varint(&length) || length > size()) return false;
    *bytes = {at, length};
    at += length;
    return true;
  }

  // A length and a nested message. One that claims more bytes than remain gets those that do.
  bool Message(Cursor* message) {
    uint32_t length;
    if (!Varint(&length)) return false;
    *message = {at, at + std::min<size_t>(length, size())};
    at = message->end;
    return true;
  }
};

}  // namespace dataops::example

#endif  // CC_CORE_EXAMPLE_WIRE_H_
