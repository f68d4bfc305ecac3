// Hides from the deflate Decoder which library decodes headers and blocks: ISA-L if the build has
// it, and zlib otherwise.
#ifndef CC_CORE_FORMAT_INFLATER_H_
#define CC_CORE_FORMAT_INFLATER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

namespace dataops {

class Inflater {
 public:
  enum class Stop { kNeedsMore, kPaused, kAfterHeader, kBetweenBlocks, kAfterLastBlock };

  struct Step {
    size_t consumed = 0;
    size_t produced = 0;
    Stop stop = Stop::kNeedsMore;
    size_t unused_bits = 0;       // After a block: consumed, by this call or an earlier one.
    const char* error = nullptr;  // Set if the data is invalid.
  };

  explicit Inflater(bool gzip);
  ~Inflater();

  void StartHeader();
  Step ReadHeader(std::string_view in);

  // The first block begins with the low `count` of `bits`, and follows the bytes in `window`.
  void StartBlocks(std::string_view window, unsigned bits, int count);
  // If it `stops_between` blocks, it does so soon, and StartBlocks must follow.
  Step ReadBlocks(std::string_view in, char* out, size_t room, bool stops_between);

  // Continues the checksum of the member's trailer.
  uint32_t Extend(uint32_t checksum, const char* bytes, size_t size) const;

 private:
  struct State;

  const bool gzip_;
  const std::unique_ptr<State> state_;
};

}  // namespace dataops

#endif  // CC_CORE_FORMAT_INFLATER_H_
