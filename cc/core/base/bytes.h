// Little-endian integers in byte strings: record framing, indexes and checkpoints.
#ifndef CC_CORE_BASE_BYTES_H_
#define CC_CORE_BASE_BYTES_H_

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace dataops {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "only little-endian CPUs are supported");

template <typename T>
inline T Load(const void* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <typename T>
inline void Append(std::string* bytes, T value) {
  bytes->append(reinterpret_cast<const char*>(&value), sizeof value);
}

// Writes a sequence of numbers and strings for FieldReader.
class FieldWriter {
 public:
  void Number(uint64_t value) { Append(&bytes_, value); }
  void Text(std::string_view text) {
    Number(text.size());
    bytes_.append(text);
  }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

// Reads untrusted fields. Past the end it gives zeros and empty strings, and ok() turns false.
class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : rest_(bytes) {}

  uint64_t Number() {
    const std::string_view field = Take(sizeof(uint64_t));
    return ok_ ? Load<uint64_t>(field.data()) : 0;
  }
  std::string_view Text() { return Take(Number()); }
  bool ok() const { return ok_; }
  // Turns ok() false unless the fields so far are `valid`, and returns ok().
  bool Expect(bool valid) { return ok_ = ok_ && valid; }

 private:
  std::string_view Take(uint64_t size) {
    ok_ = ok_ && size <= rest_.size();
    if (!ok_) return {};
    const std::string_view field = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return field;
  }

  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace dataops

#endif  // CC_CORE_BASE_BYTES_H_
