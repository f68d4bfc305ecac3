// Which implementations this build runs on this CPU.
#ifndef CC_CORE_BASE_BUILD_INFO_H_
#define CC_CORE_BASE_BUILD_INFO_H_

namespace dataops {

const char* Crc32cImplementation();   // "isa-l", "sse4.2", "armv8" or "portable"
const char* InflateImplementation();  // "isa-l" or "zlib"

}  // namespace dataops

#endif  // CC_CORE_BASE_BUILD_INFO_H_
