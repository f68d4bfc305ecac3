#include <pybind11/stl.h>

#include <atomic>
#include <memory>
#include <optional>
#include <utility>

#include "cc/core/load/loader.h"
#include "cc/python/array_parser.h"
#include "cc/python/bindings.h"
#include "cc/python/reading.h"

namespace dataops {
namespace {

// The native half of a NumPy iterator: the batches first, first + stride and so on. The GIL guards
// its members.
class BatchStream {
 public:
  BatchStream(std::shared_ptr<LoadPlan> plan, std::shared_ptr<ArrayParser> parser, uint64_t first,
              uint64_t stride, const py::object& reading, std::shared_ptr<KeptCatalog> kept,
              bool record_numbers)
      : parser_(parser) {
    const uint64_t batches = plan->schedule().batches();
    LoaderOptions options = LoaderOptionsOf(*plan, reading, LogWarning);
    options.index.kept = std::move(kept);
    options.stride = stride;
    options.format = ArrayParser::FormatOf(parser, SkipsMismatches(reading));
    options.format.numbers_records = record_numbers;
    options.format.parse = [parse = options.format.parse, keeps_origins = keeps_origins_](
                               const RecordBatch& batch, const DescribeRow& describe_row,
                               std::any* product, uint64_t* bytes) {
      DATAOPS_RETURN_IF_ERROR(parse(batch, describe_row, product, bytes));
      std::vector<std::string>& origins = std::any_cast<ArrayBatch>(product)->origins;
      for (size_t row = 0; *keeps_origins && row < batch.records.size(); ++row)
        *bytes += sizeof(std::string) + origins.emplace_back(describe_row(row)).capacity();
      return Status();
    };
    loader_ = MakeThreaded<Loader>(AnyFileSystem(), std::move(plan), std::move(options));
    loader_->Request({std::min(first, batches), batches});
  }
  ~BatchStream() { Close(); }

  py::list Next() {
    if (!loader_) throw py::stop_iteration();
    RaiseIfError(loader_->CheckProcess());
    if (!in_use_.expired())
      throw py::value_error("another thread is taking a batch from this iterator");
    // Another thread may close it meanwhile.
    const auto use = std::make_shared<std::shared_ptr<Loader>>(loader_);
    in_use_ = use;
    std::any product;
    RunWithoutGil([&, &loader = **use](const Cancelled& interrupted) {
      while (!product.has_value() && loader.HasRequests()) {
        const Status status = loader.Next([&] { return is_closed_ || interrupted(); }, &product);
        taken_ = loader.taken();
        if (!status.ok()) return is_closed_ ? Status() : status;
      }
      return Status();
    });
    if (auto* const finished = std::any_cast<ArrayBatch>(&product)) {
      origins_ = std::move(finished->origins);
      return finished->ToNumpy();
    }
    Close();
    throw py::stop_iteration();
  }

  uint64_t taken() const { return taken_; }

  // Call it before the first batch. Finding an origin afterwards would read a window again.
  void KeepOrigins() { *keeps_origins_ = true; }
  py::str Origin(size_t row) const { return DecodeMessage(origins_.at(row)); }

  void Close() {
    is_closed_ = true;
    loader_.reset();
  }

 private:
  const std::shared_ptr<ArrayParser> parser_;  // Batches may view its defaults.
  const std::shared_ptr<std::atomic<bool>> keeps_origins_ =
      std::make_shared<std::atomic<bool>>(false);
  std::vector<std::string> origins_;  // Of the latest batch.
  std::shared_ptr<Loader> loader_;
  std::weak_ptr<void> in_use_;
  std::atomic<uint64_t> taken_ = 0;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace

void BindLoading(py::module_& module) {
  py::class_<KeptCatalog, std::shared_ptr<KeptCatalog>>(module, "KeptCatalog").def(py::init());
  py::class_<BatchStream>(module, "BatchStream")
      .def(py::init<std::shared_ptr<LoadPlan>, std::shared_ptr<ArrayParser>, uint64_t, uint64_t,
                    const py::object&, std::shared_ptr<KeptCatalog>, bool>(),
           py::arg("plan"), py::arg("parser"), py::arg("first"), py::arg("stride"),
           py::arg("reading"), py::arg("kept"), py::arg("record_numbers"))
      .def("next", &BatchStream::Next)
      .def_property_readonly("taken", &BatchStream::taken)
      .def("keep_origins", &BatchStream::KeepOrigins)
      .def("origin", &BatchStream::Origin)
      .def("close", &BatchStream::Close);
}

}  // namespace dataops
