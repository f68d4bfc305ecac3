// What the fuzzers of Examples and SequenceExamples share: writing Features, and reading them
// plainly.
#ifndef CC_FUZZ_EXAMPLE_TOOLS_H_
#define CC_FUZZ_EXAMPLE_TOOLS_H_

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/base/random.h"
#include "cc/core/example/schema.h"

namespace dataops::example {

using Values = std::vector<std::string>;  // Numbers are kept as their bytes.

inline void Require(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "violated: %s\n", claim);
  std::abort();
}

// An allocation of the exact size, so that the sanitizer sees a read past either end.
class ExactCopy {
 public:
  explicit ExactCopy(std::string_view bytes) : bytes_(bytes.begin(), bytes.end()) {}
  std::string_view view() const { return {bytes_.data(), bytes_.size()}; }

 private:
  std::vector<char> bytes_;
};

template <typename T>
std::string BytesOf(T number) {
  return std::string(reinterpret_cast<const char*>(&number), sizeof number);
}

// The input as a sequence of choices, which are all zero once it runs out.
class Recipe {
 public:
  explicit Recipe(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  size_t Below(size_t bound) { return empty() ? 0 : static_cast<uint8_t>(Take(1)[0]) % bound; }
  bool Rarely() { return Below(256) == 0xa5; }
  std::string_view Take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

 private:
  std::string_view rest_;
};

inline const std::vector<std::string>& Keys() {
  static const std::vector<std::string> keys = {"a",
                                                "b",
                                                "",
                                                "abcdefgh",
                                                "abcdefghi",
                                                "prefix__x__suffix",
                                                "prefix__y__suffix",
                                                std::string(40, 'k') + "x",
                                                std::string(40, 'k') + "y",
                                                std::string(130, 'k')};
  return keys;
}

inline std::string Varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

inline std::string Field(Recipe* recipe, uint8_t tag, std::string payload) {
  uint64_t length = payload.size();
  if (recipe->Rarely()) {
    const size_t at = recipe->Below(payload.size() + 1);
    const size_t removed = recipe->Below(4);
    payload.replace(at, removed, recipe->Take(recipe->Below(12)));
    if (recipe->Below(2) == 0) length = payload.size();
  }
  return static_cast<char>(tag) + Varint(length) + payload;
}

inline std::string WriteFeature(Recipe* recipe, const Column& column) {
  const size_t steps = column.layout == Layout::kFixed ? 1 : recipe->Below(70);
  const bool packed = column.kind != Kind::kBytes && recipe->Below(4) != 1;
  const size_t max_bits = 1 + recipe->Below(64);
  Random random(recipe->Below(256));
  std::string list;
  for (size_t i = 0; i < steps * column.width + recipe->Rarely(); ++i) {
    const uint64_t number = random.Next() >> (63 - random.Below(max_bits));
    if (column.kind == Kind::kBytes) {
      list += Field(recipe, kDelimited1, std::string(number % 140, static_cast<char>(i)));
    } else if (column.kind == Kind::kFloat) {
      list += (packed ? "" : "\x0d") + BytesOf(static_cast<uint32_t>(number));
    } else {
      list += (packed ? "" : "\x08") + Varint(number);
    }
  }
  if (packed) list = Field(recipe, kDelimited1, list);
  return Field(recipe, static_cast<uint8_t>(column.kind), list);
}

inline Values ReadPlainly(std::string_view feature, Kind kind, Dialect dialect) {
  Values values;
  List list;
  Require(feature.empty() || OpenList(feature, kind, dialect, &list), "a decoded list opens");
  for (Cursor bytes = list.bytes; !bytes.empty();) {
    if (!list.packed) bytes.Skip(1);
    std::string_view text(bytes.at, std::min(sizeof(float), bytes.size()));
    int64_t number = 0;
    Require(kind == Kind::kInt64   ? bytes.Varint(&number)
            : kind == Kind::kBytes ? bytes.Bytes(&text)
                                   : bytes.Skip(sizeof(float)),
            "a decoded list has whole values");
    values.push_back(kind == Kind::kInt64 ? BytesOf(number) : std::string(text));
  }
  return values;
}

struct Sink {
  using String = std::string;
  void Assign(size_t, std::string_view value, String* out) const { Copy(String(value), out); }
  void Copy(const String& value, String* out) const {
    Require(out->empty(), "a string is stored once");
    *out = value;
  }
};

// The values of a column of any kind.
struct Storage {
  Storage(Kind kind, size_t count, char fill)
      : floats(kind == Kind::kFloat ? count : 0, fill),
        ints(kind == Kind::kInt64 ? count : 0, fill),
        strings(kind == Kind::kBytes ? count : 0, std::string(fill != 0, fill)) {}

  void* data() {
    if (!floats.empty()) return floats.data();
    return ints.empty() ? static_cast<void*>(strings.data()) : ints.data();
  }
  Values values() const {
    Values all = strings;
    for (const float& value : floats) all.push_back(BytesOf(Load<uint32_t>(&value)));
    for (const int64_t value : ints) all.push_back(BytesOf(value));
    return all;
  }

  std::vector<float> floats;
  std::vector<int64_t> ints;
  Values strings;
};

}  // namespace dataops::example

#endif  // CC_FUZZ_EXAMPLE_TOOLS_H_
