#include "cc/core/io/overwrite_detector.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <thread>
#include <utility>

#include "cc/core/base/crc32c.h"
#include "cc/core/base/random.h"

namespace dataops {

namespace {

// Each read makes a FUSE mount forget the access time, so asking for that would cost a request.
constexpr unsigned kSizeAndTimes = STATX_SIZE | STATX_MTIME | STATX_CTIME;

template <typename Time>
uint64_t HashTime(const Time& time) {
  return HashPair(time.tv_sec, time.tv_nsec);
}

template <typename Time>
uint64_t HashState(uint64_t size, const Time& modified, const Time& changed) {
  return HashPair(HashPair(size, HashTime(modified)), HashTime(changed));
}

uint64_t HashState(const struct statx& found) {
  return HashState(found.stx_size, found.stx_mtime, found.stx_ctime);
}

// If this fails, as for a file that its server has dropped, the next read says so.
bool Ask(int descriptor, unsigned fields, struct statx* found) {
  return statx(descriptor, "", AT_EMPTY_PATH, fields, found) == 0;
}

// A write sets these two times to the present, and leaves the access time behind. `touch` sets
// that too, and any other change of times or permissions leaves the two unequal.
bool WasWritten(const struct statx& found) {
  const auto in_order = [](const statx_timestamp& time) {
    return std::pair(time.tv_sec, time.tv_nsec);
  };
  return in_order(found.stx_ctime) == in_order(found.stx_mtime) &&
         in_order(found.stx_atime) < in_order(found.stx_mtime);
}

}  // namespace

OverwriteDetector::OverwriteDetector(const struct stat& opened)
    : size_(opened.st_size),
      accepted_(HashState(size_, opened.st_mtim, opened.st_ctim)),
      modified_(HashTime(opened.st_mtim)) {}

Status OverwriteDetector::Check(int descriptor, const ReadRequest* requests, size_t count) {
  struct statx found;
  if (Ask(descriptor, kSizeAndTimes, &found) && HashState(found) != accepted_)
    DATAOPS_RETURN_IF_ERROR(Examine(descriptor));
  if (bytes_to_sample_ > 0) AddSamples(requests, count);
  return {};
}

Status OverwriteDetector::Examine(int descriptor) {
  const std::lock_guard lock(mutex_);
  struct statx found;
  if (!failure_.ok() || !Ask(descriptor, kSizeAndTimes | STATX_ATIME, &found)) return failure_;
  if (HashState(found) == accepted_) return {};
  if (found.stx_size == size_ && HashTime(found.stx_mtime) != modified_ && WasWritten(found)) {
    // An append that is under way has set the time, but not yet the size.
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    if (!Ask(descriptor, kSizeAndTimes, &found) || found.stx_size == size_)
      return failure_ = ChangedSinceOpened();
  }
  if (found.stx_size < size_) return failure_ = Status(Code::kDataLoss, kShrank);
  if (!SamplesMatch(descriptor)) return failure_ = ChangedSinceOpened();
  modified_ = HashTime(found.stx_mtime);
  accepted_ = HashState(found);
  return {};
}

bool OverwriteDetector::SamplesMatch(int descriptor) const {
  return std::all_of(samples_.begin(), samples_.end(), [&](const Sample& sample) {
    std::string bytes(sample.size, '\0');
    const ssize_t read =
        TEMP_FAILURE_RETRY(pread(descriptor, bytes.data(), bytes.size(), sample.offset));
    return read == static_cast<ssize_t>(sample.size) && Crc32c(bytes.data(), read) == sample.crc;
  });
}

// Where a fingerprint is taken first, the samples are those of the fingerprint.
void OverwriteDetector::AddSamples(const ReadRequest* requests, size_t count) {
  constexpr size_t kMostSamples = 8;
  const std::lock_guard lock(mutex_);
  for (const ReadRequest* each = requests; each < requests + count; ++each) {
    const size_t size = std::min<size_t>(each->read, bytes_to_sample_);
    if (size == 0) continue;
    samples_.push_back({each->offset, size, Crc32c(each->out, size)});
    bytes_to_sample_ = samples_.size() < kMostSamples ? bytes_to_sample_ - size : 0;
  }
}

}  // namespace dataops
