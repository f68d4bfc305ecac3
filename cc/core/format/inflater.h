// Decodes one GZIP member or ZLIB stream, with ISA-L if the build has it and zlib otherwise.
#ifndef CC_CORE_FORMAT_INFLATER_H_
#define CC_CORE_FORMAT_INFLATER_H_

#include <cstddef>
#include <memory>

#include "cc/core/format/compression.h"

namespace dataops {

class Inflater {
 public:
  struct Progress {
    ptrdiff_t consumed = 0;  // Can be negative at the member's end: input taken ahead comes back.
    size_t produced = 0;
    bool member_ended = false;        // Its checksum has been verified.
    const char* complaint = nullptr;  // Set if the data is invalid.
  };

  explicit Inflater(Compression compression);
  ~Inflater();

  void StartMember();
  // Both sizes must be below 4 GiB.
  Progress Inflate(const char* in, size_t in_size, char* out, size_t out_size);

 private:
  struct State;
  const std::unique_ptr<State> state_;
};

}  // namespace dataops

#endif  // CC_CORE_FORMAT_INFLATER_H_
