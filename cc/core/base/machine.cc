#include "cc/core/base/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace dataops {

namespace {

template <typename T>
void Tighten(T* limit, double candidate) {
  constexpr double kUnlimited = 0x1p62;
  if (candidate > 0 && candidate < kUnlimited && (*limit == 0 || candidate < *limit)) {
    *limit = static_cast<T>(std::ceil(candidate));
  }
}

// Zero if the file is missing or says "max". The first version of control groups says -1 instead.
double NumberIn(const std::string& path) {
  double number = 0;
  std::ifstream(path) >> number;
  return number;
}

// The second version has one tree, whose `controller` is empty.
void ReadGroup(const std::string& controller, const std::string& folder, Limits* limits) {
  if (controller.empty()) {
    double quota = 0, period = 0;
    if (std::ifstream(folder + "/cpu.max") >> quota >> period)
      Tighten(&limits->threads, quota / period);
    Tighten(&limits->memory_bytes, NumberIn(folder + "/memory.max"));
    Tighten(&limits->memory_bytes, NumberIn(folder + "/memory.high"));
  } else if (controller == "cpu") {
    if (const double period = NumberIn(folder + "/cpu.cfs_period_us"); period > 0)
      Tighten(&limits->threads, NumberIn(folder + "/cpu.cfs_quota_us") / period);
  } else if (controller == "memory") {
    Tighten(&limits->memory_bytes, NumberIn(folder + "/memory.limit_in_bytes"));
  }
}

// Zero if they are not known.
size_t CoresOf(pid_t process) {
  cpu_set_t cores[8];  // One has room for 1,024, and Linux runs on up to 8,192.
  if (sched_getaffinity(process, sizeof cores, cores) != 0) return 0;
  return CPU_COUNT_S(sizeof cores, cores);
}

}  // namespace

Limits ControlGroupLimits(const std::string& root) {
  Limits limits;
  std::ifstream groups(root + "/proc/self/cgroup");
  // A line is "number:controller,controller:path". Every group above that path limits it too.
  for (std::string number, names, path; std::getline(groups, number, ':') &&
                                        std::getline(groups, names, ':') &&
                                        std::getline(groups, path);) {
    std::istringstream controllers(names + ",");
    for (std::string controller; std::getline(controllers, controller, ',');) {
      std::filesystem::path group = path;
      for (bool top = false; !top; group = group.parent_path()) {
        ReadGroup(controller, root + "/sys/fs/cgroup/" + controller + group.string(), &limits);
        top = !group.has_relative_path();
      }
    }
  }
  return limits;
}

Machine Machine::Current() {
  // Asked once, since the parent of a forked worker is its rank.
  static const size_t launchers_cores = CoresOf(getppid());
  const Limits group = ControlGroupLimits();
  const size_t bound = CoresOf(getpid());
  Machine machine{bound > 0 ? bound : std::max<size_t>(sysconf(_SC_NPROCESSORS_ONLN), 1)};
  machine.job_cores = std::max(machine.own_cores, launchers_cores);
  Tighten(&machine.job_cores, group.threads);
  Tighten(&machine.memory_bytes, group.memory_bytes);
  Tighten(&machine.memory_bytes, 1.0 * sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return machine;
}

Limits Machine::PartFor(size_t ranks, size_t workers) const {
  // With one thread, nothing would be read while the caller trains.
  constexpr size_t kLeastThreads = 2;
  constexpr uint64_t kLeastMemory = 16 << 20;
  const size_t cores = std::min(own_cores, job_cores / ranks) / workers;
  return {std::clamp(cores, kLeastThreads, kMaxThreads),
          std::max(memory_bytes / 8 / ranks / workers, kLeastMemory)};
}

}  // namespace dataops
