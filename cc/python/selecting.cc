// Binds what Python needs to follow a selection, and to make that of `split(by=)`.
#include <pybind11/stl.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "cc/core/format/framing.h"
#include "cc/core/load/mixture.h"
#include "cc/core/load/split_by_value.h"
#include "cc/python/bindings.h"

namespace dataops {
namespace {

template <typename T>
py::bytes BytesOfNumbers(const std::vector<T>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(T)};
}

// Immutable.
class SelectedSlots {
 public:
  SelectedSlots(std::vector<std::string> paths, const Summaries& summaries,
                const std::string& selection)
      : manifest_(MakeManifest(std::move(paths), summaries)) {
    RunWithoutGil([&](const Cancelled&) {
      return Mixture::Create(*manifest_, selection, /*sorts=*/false, &mixture_);
    });
    if (mixture_.sources().size() != 1) throw py::type_error("a mix has no record numbers");
  }

  uint64_t size() const { return source().size(); }

  std::vector<uint64_t> At(std::vector<uint64_t> numbers) const {
    for (const uint64_t number : numbers) {
      if (number >= size()) throw py::index_error("record index out of range");
    }
    source().ToSlots(&numbers);
    return numbers;
  }

  py::bytes Between(uint64_t begin, uint64_t end) const {
    std::vector<uint64_t> numbers;
    AppendNumbers({std::min({begin, end, size()}), std::min(end, size())}, &numbers);
    source().ToSlots(&numbers);
    return BytesOfNumbers(numbers);
  }

  std::vector<uint64_t> NumbersOf(const std::vector<uint64_t>& slots) const {
    std::vector<uint64_t> numbers;
    if (slots.empty()) return numbers;
    Selection sorted = source();
    RaiseIfError(sorted.Sort());
    for (const uint64_t slot : slots) AppendNumbers(sorted.NumbersOf(slot), &numbers);
    for (uint64_t& number : numbers) number = sorted.NumberBeforeSort(number);
    std::sort(numbers.begin(), numbers.end());
    return numbers;
  }

 private:
  const Selection& source() const { return mixture_.sources().front(); }

  const std::shared_ptr<const Manifest> manifest_;
  Mixture mixture_;
};

py::bytes AssignPartsOfFiles(std::vector<std::string> paths, const Summaries& summaries,
                             const std::string& index_dir, bool may_build,
                             uint64_t max_record_bytes, std::optional<std::string> feature,
                             int64_t seed, std::vector<uint64_t> bounds) {
  const std::shared_ptr<const Manifest> manifest = MakeManifest(std::move(paths), summaries);
  const IndexOptions index{index_dir, std::min(max_record_bytes, kImpossibleLength - 1), may_build,
                           LogWarning};
  const SplitRule rule{std::move(feature), static_cast<uint64_t>(seed), std::move(bounds)};
  std::vector<uint16_t> parts;
  RunWithoutGil([&](const Cancelled& cancelled) {
    return AssignParts(AnyFileSystem(), manifest, index, rule, cancelled, &parts);
  });
  return BytesOfNumbers(parts);
}

std::string PathInIndexFolder(const std::string& index_dir, const std::string& name) {
  return IndexStore(AnyFileSystem(), {index_dir}).options().folder + name;
}

py::bytes ReadSideFile(const std::string& index_dir, const std::string& name, uint64_t max_bytes) {
  std::string bytes;
  RunWithoutGil([&](const Cancelled&) {
    FileRef file;
    DATAOPS_RETURN_IF_ERROR(AnyFileSystem()->Open(PathInIndexFolder(index_dir, name), &file));
    bytes.resize(std::min(file->size(), max_bytes));
    return file->ReadExactly(0, bytes.size(), bytes.data());
  });
  return bytes;
}

void WriteSideFile(const std::string& index_dir, const std::string& name, std::string_view bytes) {
  RunWithoutGil([&](const Cancelled&) {
    return AnyFileSystem()->Publish({PathInIndexFolder(index_dir, name)}, bytes);
  });
}

}  // namespace

void BindSelecting(py::module_& module) {
  py::class_<SelectedSlots>(module, "SelectedSlots")
      .def(py::init<std::vector<std::string>, const Summaries&, const std::string&>())
      .def("__len__", &SelectedSlots::size)
      .def("at", &SelectedSlots::At)
      .def("between", &SelectedSlots::Between)
      .def("numbers_of", &SelectedSlots::NumbersOf);
  module.def("assign_parts", &AssignPartsOfFiles);
  module.def("read_side_file", &ReadSideFile);
  module.def("write_side_file", &WriteSideFile);
}

}  // namespace dataops
