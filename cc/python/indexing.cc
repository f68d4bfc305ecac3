// Binds IndexFiles and Catalog, for Python's Indexer and RecordSource.
#include "cc/core/index/indexing.h"

#include <pybind11/stl.h>

#include <memory>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "cc/core/index/gather.h"
#include "cc/python/bindings.h"

namespace dataops {
namespace {

IndexOptions Options(const std::string& folder) {
  IndexOptions options;
  options.folder = folder;
  options.warn = LogWarning;
  return options;
}

std::pair<Summaries, std::vector<uint64_t>> SummarizeFiles(const std::vector<std::string>& paths,
                                                           const std::string& folder, int mode,
                                                           bool strict, bool may_build,
                                                           uint64_t max_record_bytes) {
  Summaries rows;
  std::vector<uint64_t> hashes(paths.size());
  IndexOptions options = Options(folder);
  options.may_build = may_build;
  options.max_record_bytes = std::min(max_record_bytes, kImpossibleLength - 1);
  const IndexStore store(AnyFileSystem(), options);
  RunWithoutGil([&](const Cancelled& cancelled) {
    return IndexFiles(store, paths, static_cast<IndexMode>(mode), strict, cancelled, &rows,
                      &hashes);
  });
  return {std::move(rows), std::move(hashes)};
}

std::unique_ptr<Catalog> MakeCatalog(std::vector<std::string> paths, const Summaries& rows,
                                     const std::string& folder, const std::string& file_hints) {
  auto manifest = MakeManifest(std::move(paths), rows);
  IndexOptions options = Options(folder);
  RaiseIfError(FileHints::Parse(file_hints, manifest->files(), &options.hints));
  return std::make_unique<Catalog>(AnyFileSystem(), std::move(manifest), std::move(options));
}

py::list Read(Catalog& catalog, const std::vector<uint64_t>& slots) {
  for (const uint64_t slot : slots) {
    if (slot >= catalog.manifest().slots()) throw py::index_error("record index out of range");
  }
  Gathered gathered;
  RunWithoutGil([&](const Cancelled& stop) { return Gather(catalog, slots, stop, &gathered); });
  if (!gathered.losses.empty()) RaiseIfError(gathered.losses.front().error);
  return ListOfBytes(gathered.batch.records);
}

void CheckAll(Catalog& catalog) {
  RunWithoutGil([&](const Cancelled& stop) { return catalog.CheckAll(stop); });
}

std::vector<uint64_t> DamagedSlots(Catalog& catalog) {
  constexpr uint64_t kSlotsAtOnce = 1 << 16;
  const Manifest& manifest = catalog.manifest();
  std::vector<uint64_t> damaged;
  RunWithoutGil([&](const Cancelled& stop) -> Status {
    for (size_t file = 0; file < manifest.files(); ++file) {
      const FileSummary& summary = manifest.summary(file);
      for (uint64_t first = 0; summary.damaged > 0 && first < summary.slots;
           first += kSlotsAtOnce) {
        std::vector<uint64_t> slots(std::min(kSlotsAtOnce, summary.slots - first));
        std::vector<Extent> extents(slots.size());
        std::iota(slots.begin(), slots.end(), first);
        DATAOPS_RETURN_IF_ERROR(catalog.Locate(file, &slots[0], slots.size(), stop, &extents[0]));
        for (size_t i = 0; i < slots.size(); ++i) {
          if (extents[i].damaged) damaged.push_back(manifest.first_slot(file) + slots[i]);
        }
      }
    }
    return {};
  });
  return damaged;
}

}  // namespace

std::shared_ptr<const Manifest> MakeManifest(std::vector<std::string> paths,
                                             const Summaries& rows) {
  std::vector<int64_t> numbers;
  for (const auto& row : rows) numbers.insert(numbers.end(), row.begin(), row.end());
  auto manifest = std::make_shared<Manifest>();
  RaiseIfError(Manifest::Create(std::move(paths), numbers.data(), numbers.size(), manifest.get()));
  return manifest;
}

void BindIndexing(py::module_& module) {
  module.def("index_files", &SummarizeFiles);
  py::class_<Catalog>(module, "Catalog")
      .def(py::init(&MakeCatalog), py::arg("paths"), py::arg("summaries"), py::arg("index_dir"),
           py::arg("file_hints") = "")
      .def("read", &Read)
      .def("check_all", &CheckAll)
      .def("damaged_slots", &DamagedSlots);
}

}  // namespace dataops
