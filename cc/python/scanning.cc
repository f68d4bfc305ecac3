// Binds the sequential scan of one file, for the command line.
#include <pybind11/stl.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "cc/core/base/stats.h"
#include "cc/core/format/read_ahead.h"
#include "cc/python/bindings.h"

namespace dataops {
namespace {

ReadOptions Options(size_t threads, uint64_t max_record_bytes) {
  ReadOptions options;
  options.threads = threads;
  options.shares_blocks = true;
  options.scan.max_record_bytes = max_record_bytes;
  return options;
}

class Scan {
 public:
  Scan(const std::string& path, size_t threads, uint64_t max_record_bytes)
      : reader_(MakeThreaded<ReadAhead>(AnyFileSystem(), Options(threads, max_record_bytes))),
        stream_(reader_->Add({path})) {}

  Chunk Next() {
    Chunk chunk;
    if (held_) {
      auto [status, held] = *std::exchange(held_, std::nullopt);
      RaiseIfError(status);
      chunk = std::move(held);
    } else {
      RunWithoutGil([&](const Cancelled& stop) { return reader_->Next(*stream_, stop, &chunk); });
    }
    Count(Stat::kRecords, chunk.records.size());
    Count(Stat::kDamagedRanges, chunk.damage.has_value());
    if (chunk.slots() == 0) throw py::stop_iteration();
    return chunk;
  }

  // Saves a return to Python for each block.
  std::pair<uint64_t, uint64_t> SkipIntact(uint64_t bytes) {
    uint64_t records = 0, passed = 0;
    RunWithoutGil([&](const Cancelled& stop) -> Status {
      while (passed < bytes && !held_) {
        if (stop()) return CancelledError();
        Chunk chunk;
        const Status status = reader_->Next(*stream_, stop, &chunk);
        if (chunk.records.empty() || chunk.damage) {
          held_ = {status, std::move(chunk)};
        } else {
          records += chunk.records.size();
          passed += chunk.end - chunk.begin;
        }
      }
      return {};
    });
    Count(Stat::kRecords, records);
    return {records, passed};
  }

  const char* compression() const { return CompressionName(stream_->compression()); }

 private:
  const std::shared_ptr<ReadAhead> reader_;
  const ReadAhead::StreamRef stream_;
  std::optional<std::pair<Status, Chunk>> held_;  // What SkipIntact stopped at.
};

std::vector<size_t> Sizes(const Chunk& chunk) {
  std::vector<size_t> sizes;
  for (const std::string_view record : chunk.records) sizes.push_back(record.size());
  return sizes;
}

using SizesAndHashes = std::vector<std::pair<uint64_t, uint64_t>>;

std::pair<SizesAndHashes, bool> Measure(const std::vector<std::string>& paths) {
  const auto found = std::make_shared<SizesAndHashes>(paths.size());
  const auto latency = std::make_shared<LatencyEstimator>();
  const auto measure = [paths, found, latency](size_t i) {
    FileRef file;
    if (AnyFileSystem()->OpenTimed(paths[i], *latency, &file).ok())
      (*found)[i] = {file->size(), file->metadata_hash()};
    return Status();
  };
  RunWithoutGil([&](const Cancelled& stop) { return ForEachAsync(paths.size(), measure, stop); });
  return {*found, latency->slow()};
}

py::bytes Frame(const std::vector<std::string_view>& payloads) {
  std::string framed;
  for (const std::string_view payload : payloads) AppendRecord(payload, &framed);
  return framed;
}

}  // namespace

void BindScanning(py::module_& module) {
  py::class_<Damage>(module, "Damage")
      .def_readonly("begin", &Damage::begin)
      .def_readonly("end", &Damage::end)
      .def_property_readonly("cause", [](const Damage& self) { return DecodeMessage(self.cause); });
  py::class_<Chunk>(module, "Chunk")
      .def_readonly("begin", &Chunk::begin)
      .def_readonly("end", &Chunk::end)
      .def_readonly("damage", &Chunk::damage)
      .def_property_readonly("records", [](const Chunk& self) { return self.records.size(); })
      .def("sizes", &Sizes)
      .def("release", [](Chunk& self) { self = {}; })
      .def("payloads", [](const Chunk& self) { return ListOfBytes(self.records); });
  py::class_<Scan>(module, "Scan")
      .def(py::init<const std::string&, size_t, uint64_t>(), py::arg("path"),
           py::arg("threads") = 0, py::arg("max_record_bytes") = kDefaultMaxRecordBytes)
      .def("__iter__", [](py::object self) { return self; })
      .def("__next__", &Scan::Next)
      .def("skip_intact", &Scan::SkipIntact)
      .def_property_readonly("compression", &Scan::compression);
  module.def("measure", &Measure);
  module.def("frame", &Frame);
}

}  // namespace dataops
