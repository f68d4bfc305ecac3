#include "cc/core/io/local_identity.h"

#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>
#include <utility>

#include "cc/core/base/process.h"
#include "cc/core/base/random.h"

namespace dataops {

namespace {

// On a network mount, statfs() is a request to the server.
struct KnownMounts {
  std::mutex mutex;
  std::map<dev_t, bool> have_stable_inodes;
};

uint64_t HashTime(uint64_t hash, const timespec& time) {
  return HashPair(HashPair(hash, time.tv_sec), time.tv_nsec);
}

// The change time notices a write whose modification time was set back.
FileHashes HashesOf(uint64_t identity, std::string_view path, const struct stat& found) {
  const uint64_t change_hash = HashTime(identity, found.st_ctim);
  // Inode numbers are reused, so the name counts too.
  const uint64_t name = HashText(path.substr(path.rfind('/') + 1));
  return {HashPair(HashTime(change_hash, found.st_mtim), name), change_hash};
}

}  // namespace

bool HasStableInodes(int descriptor, const struct stat& found) {
  constexpr uint32_t kFuse = 0x65735546, kPlan9 = 0x01021997;  // From statfs(2).
  if (major(found.st_dev) != 0) return true;                   // A block device.
  KnownMounts& mounts = Inherited<KnownMounts>();
  std::unique_lock lock(mounts.mutex);
  const auto known = mounts.have_stable_inodes.find(found.st_dev);
  if (known != mounts.have_stable_inodes.end()) return known->second;
  lock.unlock();
  struct statfs mount = {};
  if (fstatfs(descriptor, &mount) != 0) return true;
  lock.lock();
  return mounts.have_stable_inodes[found.st_dev] = mount.f_type != kFuse && mount.f_type != kPlan9;
}

FileInfo LocalFileInfo(const std::string& path, const struct stat& found, bool has_stable_inodes) {
  using namespace std::chrono;
  FileInfo info;
  info.size = found.st_size;
  FileHashes hashes = HashesOf(found.st_ino, path, found);
  if (!has_stable_inodes) {
    // Shards in two folders often agree in name, size and time. A link may be pointed elsewhere.
    std::error_code error;
    const std::string resolved = std::filesystem::canonical(path, error);
    if (!error) info.by_inode = std::exchange(hashes, HashesOf(HashText(resolved), path, found));
  }
  info.metadata_hash = hashes.metadata_hash;
  info.change_hash = hashes.change_hash;
  const milliseconds tick(found.st_ctim.tv_nsec == 0 ? 2000 : 11);
  const auto now = system_clock::now();
  if (std::abs(found.st_ctim.tv_sec - system_clock::to_time_t(now)) < 10) {
    const auto changed =
        system_clock::from_time_t(found.st_ctim.tv_sec) + nanoseconds(found.st_ctim.tv_nsec);
    info.settles_at = std::min<system_clock::time_point>(changed, now) + tick;
  }
  return info;
}

bool IsSameFile(const struct stat& before, const struct stat& again, bool has_stable_inodes) {
  return again.st_ino == before.st_ino ||
         (!has_stable_inodes && again.st_size == before.st_size &&
          HashTime(0, again.st_mtim) == HashTime(0, before.st_mtim));
}

}  // namespace dataops
