#include <pybind11/stl.h>

#include <atomic>
#include <memory>
#include <optional>
#include <utility>

#include "cc/python/array_parser.h"
#include "cc/python/bindings.h"

namespace dataops {
namespace {

struct FinishedBatch {
  ArrayBatch arrays;
  std::vector<std::string> origins;  // Each row's file and record, if they were asked for.
};

// The native half of a NumPy iterator: the batches first, first + stride and so on. The GIL guards
// its members.
class BatchStream {
 public:
  BatchStream(std::shared_ptr<LoadPlan> plan, std::shared_ptr<ArrayParser> parser, uint64_t first,
              uint64_t stride, bool build_index, const std::string& index_dir,
              int64_t max_corruptions, int64_t max_mismatches, uint64_t max_record_bytes,
              int64_t num_threads)
      : parser_(parser) {
    const uint64_t batches = plan->schedule().batches();
    LoaderOptions options;
    options.index.folder = index_dir;
    options.index.warn = LogWarning;
    options.index.may_build = build_index;
    options.index.max_record_bytes = std::min(max_record_bytes, kImpossibleLength - 1);
    if (max_corruptions >= 0) options.policy = DamagePolicy(max_corruptions, LogWarning);
    options.threads = LoaderOptions::ThreadsFor(num_threads);
    options.stride = stride;
    options.finish = [parser, keeps_origins = keeps_origins_](const RecordBatch& batch,
                                                              const auto& describe_row,
                                                              std::any* product, uint64_t* bytes) {
      ArrayBatch arrays = parser ? ArrayBatch() : ArrayBatch::OfRecords(batch);
      if (parser) DATAOPS_RETURN_IF_ERROR(parser->Parse(batch, describe_row, &arrays));
      *bytes += arrays.bytes();
      std::vector<std::string> origins(*keeps_origins ? batch.records.size() : 0);
      for (size_t row = 0; row < origins.size(); ++row) {
        origins[row] = describe_row(row);
        *bytes += sizeof(std::string) + origins[row].capacity();
      }
      *product = FinishedBatch{std::move(arrays), std::move(origins)};
      return Status();
    };
    if (parser && !parser->has_bytes()) options.copies_below = SIZE_MAX;
    if (parser && max_mismatches >= 0) {
      options.find_mismatches = [parser](const RecordBatch& batch) {
        return parser->Mismatches(batch);
      };
      options.max_mismatches = max_mismatches;
    }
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
    if (auto* const finished = std::any_cast<FinishedBatch>(&product)) {
      origins_ = std::move(finished->origins);
      return finished->arrays.ToNumpy();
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
  py::class_<BatchStream>(module, "BatchStream")
      .def(py::init<std::shared_ptr<LoadPlan>, std::shared_ptr<ArrayParser>, uint64_t, uint64_t,
                    bool, const std::string&, int64_t, int64_t, uint64_t, int64_t>(),
           py::arg("plan"), py::arg("parser"), py::arg("first"), py::arg("stride"),
           py::arg("build_index"), py::arg("index_dir"), py::arg("max_corruptions"),
           py::arg("max_mismatches"), py::arg("max_record_bytes"), py::arg("num_threads"))
      .def("next", &BatchStream::Next)
      .def_property_readonly("taken", &BatchStream::taken)
      .def("keep_origins", &BatchStream::KeepOrigins)
      .def("origin", &BatchStream::Origin)
      .def("close", &BatchStream::Close);
}

}  // namespace dataops
