#include "cc/core/base/limits.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <thread>

namespace dataops {

namespace {

std::atomic<size_t> thread_limit = 0;
std::atomic<uint64_t> memory_limit = 0;
std::atomic<size_t> open_file_limit = 0;

template <typename T>
void Tighten(T* limit, double candidate) {
  constexpr double kUnlimited = 0x1p62;
  if (candidate > 0 && candidate < kUnlimited && (*limit == 0 || candidate < *limit)) {
    *limit = static_cast<T>(std::ceil(candidate));
  }
}

// Both versions of control groups. "max" and -1 mean no limit.
void ReadGroup(const std::string& mount, const std::string& group, Limits* limits) {
  double quota = 0, period = 0, bytes = 0;
  if ((std::ifstream(mount + group + "/cpu.max") >> quota >> period) ||
      (std::ifstream(mount + "/cpu" + group + "/cpu.cfs_quota_us") >> quota &&
       std::ifstream(mount + "/cpu" + group + "/cpu.cfs_period_us") >> period)) {
    Tighten(&limits->threads, quota / period);
  }
  if (std::ifstream(mount + group + "/memory.max") >> bytes ||
      std::ifstream(mount + "/memory" + group + "/memory.limit_in_bytes") >> bytes) {
    Tighten(&limits->memory_bytes, bytes);
  }
}

const Limits& Defaults() {
  static const Limits defaults = [] {
    constexpr uint64_t kMostMemory = 1 << 30;
    Limits machine = ControlGroupLimits();
    cpu_set_t cores;
    const bool known = sched_getaffinity(0, sizeof cores, &cores) == 0;
    Tighten(&machine.threads, known ? CPU_COUNT(&cores) : std::thread::hardware_concurrency());
    Tighten(&machine.memory_bytes, 1.0 * sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    // With one thread, nothing would be read while the caller trains.
    return Limits{std::max<size_t>(machine.threads, 2),
                  std::min(kMostMemory, machine.memory_bytes / 8)};
  }();
  return defaults;
}

}  // namespace

Limits ControlGroupLimits(const std::string& root) {
  Limits limits;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // A line is "number:controllers:path". Every group above that path limits it too.
    std::filesystem::path group = line.substr(line.find(':', line.find(':') + 1) + 1);
    for (bool top = false; !top; group = group.parent_path()) {
      ReadGroup(root + "/sys/fs/cgroup", group, &limits);
      top = !group.has_relative_path();
    }
  }
  return limits;
}

void SetLimits(const Limits& limits) {
  if (limits.threads > 0) thread_limit = limits.threads;
  if (limits.memory_bytes > 0) memory_limit = limits.memory_bytes;
  if (limits.open_files > 0) open_file_limit = limits.open_files;
}

size_t ThreadLimit() { return thread_limit > 0 ? thread_limit.load() : Defaults().threads; }

uint64_t MemoryLimit() { return memory_limit > 0 ? memory_limit.load() : Defaults().memory_bytes; }

size_t OpenFileLimit() {
  constexpr rlim_t kMostByDefault = 4096;
  if (open_file_limit > 0) return open_file_limit;
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<rlim_t>(limit.rlim_cur / 4, 1, kMostByDefault);
}

}  // namespace dataops
