#include "cc/core/write/output_file.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <system_error>
#include <utility>

namespace dataops {

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

Status OutputFile::Create(const std::string& path, bool will_be_synced) {
  will_be_synced_ = will_be_synced;
  descriptor_ = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  return descriptor_ < 0 ? Fail() : Status();
}

Status OutputFile::Write(const std::vector<std::string_view>& parts) {
  constexpr uint64_t kWriteBackBytes = 8 << 20;
  std::vector<iovec> left;
  for (const std::string_view part : parts) {
    if (!part.empty()) left.push_back({const_cast<char*>(part.data()), part.size()});
  }
  while (!left.empty()) {
    const ssize_t written = writev(descriptor_, left.data(), std::min<int>(left.size(), IOV_MAX));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return Fail();
    size_ += written;
    auto next = left.begin();
    size_t done = written;
    while (next != left.end() && done >= next->iov_len) done -= (next++)->iov_len;
    if (done > 0) *next = {static_cast<char*>(next->iov_base) + done, next->iov_len - done};
    left.erase(left.begin(), next);
  }
  if (will_be_synced_ && size_ - written_back_ >= kWriteBackBytes) {
    // Only a hint: the sync reports any error.
    sync_file_range(descriptor_, written_back_, kWriteBackBytes, SYNC_FILE_RANGE_WRITE);
    written_back_ += kWriteBackBytes;
  }
  return {};
}

Status OutputFile::Close() {
  return close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR ? Fail() : Status();
}

Status OutputFile::Fail() {
  error_number_ = errno;
  return Status(Code::kUnknown, std::generic_category().message(error_number_));
}

}  // namespace dataops
