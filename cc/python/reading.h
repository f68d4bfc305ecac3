// Turns Python's `Reading`, the settings that no order depends on, into a Loader's options.
#ifndef CC_PYTHON_READING_H_
#define CC_PYTHON_READING_H_

#include <algorithm>
#include <string>

#include "cc/core/load/loader.h"
#include "cc/python/errors.h"

namespace dataops {

inline bool SkipsMismatches(py::handle reading) {
  return reading.attr("max_mismatches").cast<int64_t>() >= 0;
}

// All but the format.
inline LoaderOptions LoaderOptionsOf(const LoadPlan& plan, py::handle reading, const Warn& warn) {
  const auto number = [&](const char* name) { return reading.attr(name).cast<int64_t>(); };
  LoaderOptions options;
  options.index.folder = reading.attr("index_dir").cast<std::string>();
  RaiseIfError(FileHints::Parse(reading.attr("file_hints").cast<std::string>(),
                                plan.manifest()->files(), &options.index.hints));
  options.index.warn = warn;
  options.index.may_build = reading.attr("build_index").cast<bool>();
  options.index.max_record_bytes =
      std::min<uint64_t>(number("max_record_bytes"), kImpossibleLength - 1);
  if (number("max_corruptions") >= 0) options.policy = {uint64_t(number("max_corruptions")), warn};
  options.max_mismatches = std::max<int64_t>(number("max_mismatches"), 0);
  options.threads = LoaderOptions::ThreadsFor(number("num_threads"));
  return options;
}

}  // namespace dataops

#endif  // CC_PYTHON_READING_H_
