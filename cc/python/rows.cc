// Lets Python check the arguments of `pack` and `sliding_windows`, count steps and lay rows out.
#include <pybind11/stl.h>

#include <memory>
#include <optional>
#include <utility>

#include "cc/core/example/parse_plan.h"
#include "cc/core/load/mixture.h"
#include "cc/core/rows/row_layout.h"
#include "cc/core/rows/step_store.h"
#include "cc/python/bindings.h"
#include "cc/python/schema.h"

namespace dataops {
namespace {

using rows::RowSpec;
using rows::StepCounts;

std::shared_ptr<RowSpec> NewRowSpec(const std::string& description) {
  std::shared_ptr<const RowSpec> spec;
  RaiseIfError(RowSpec::Create(description, &spec));
  return std::const_pointer_cast<RowSpec>(spec);
}

py::list RowOutputs(const RowSpec& spec, int64_t rows) {
  py::list outputs;
  for (const auto& output : spec.Outputs(rows))
    outputs.append(py::make_tuple(output.name, InfoOf(output.dtype).name, output.shape));
  return outputs;
}

py::bytes BlankRecordOf(const Columns& columns) {
  std::shared_ptr<const example::ParsePlan> plan;
  RaiseIfError(example::ParsePlan::Create(FeaturesOf(columns), std::nullopt, &plan));
  return plan->BlankRecord();
}

// The counts of one file, which stay on this side.
struct FileCounts {
  StepCounts counts;
};

// One source's records. Any number of threads may find, count and store.
class StepCounter {
 public:
  StepCounter(std::vector<std::string> paths, const Summaries& summaries,
              const std::string& selection, std::shared_ptr<RowSpec> spec,
              const std::string& folder, const std::string& file_hints)
      : spec_(std::move(spec)),
        manifest_(MakeManifest(std::move(paths), summaries)),
        catalog_(AnyFileSystem(), manifest_, OptionsOf(folder, file_hints)),
        store_(catalog_) {
    RunWithoutGil([&](const Cancelled&) {
      return Mixture::Create(*manifest_, selection, /*sorts=*/true, &mixture_);
    });
    builder_.emplace(*spec_, records().bytes());
  }

  py::bytes FolderOf(size_t file) const { return store_.FolderOf(file); }

  std::vector<size_t> Files() const {
    std::vector<size_t> files;
    for (const Selection::FileSpan& span : records().spans())
      files.push_back(manifest_->FileOf(records().SlotOf(span.numbers.begin)));
    return files;
  }

  std::optional<FileCounts> Find(const std::string& name, size_t file) const {
    std::optional<StepCounts> counts;
    RunWithoutGil([&](const Cancelled&) { return store_.Find(name, file, &counts); });
    return counts ? std::optional(FileCounts{std::move(*counts)}) : std::nullopt;
  }

  void CountSteps(size_t file, uint64_t begin, uint64_t end, FileCounts& all) const {
    RunWithoutGil([&](const Cancelled& cancelled) {
      return store_.CountSteps(*spec_, file, begin, end, cancelled, &all.counts);
    });
  }

  void Store(const std::string& name, size_t file, const FileCounts& all) const {
    RunWithoutGil([&](const Cancelled&) {
      store_.Store(name, file, all.counts);
      return Status();
    });
  }

  void Examine(uint64_t number) const {
    RunWithoutGil([&](const Cancelled& cancelled) {
      return store_.Examine(*spec_, records().SlotOf(number), cancelled);
    });
  }

  py::str Describe(uint64_t number) const {
    return DecodeMessage(rows::DescribeSlot(*manifest_, records().SlotOf(number)));
  }

  void Add(const FileCounts& next) {
    constexpr uint64_t kSlotsAtOnce = 1 << 16;
    const Selection::FileSpan& span = records().spans().at(layout_.digests.size());
    const uint64_t first_slot =
        manifest_->first_slot(manifest_->FileOf(records().SlotOf(span.numbers.begin)));
    RunWithoutGil([&, bytes = span.BytesOf(1)](const Cancelled& cancelled) {
      layout_.digests.push_back(rows::DigestOf(next.counts));
      for (uint64_t at = span.numbers.begin; at < span.numbers.end; at += kSlotsAtOnce) {
        if (cancelled()) return CancelledError();
        std::vector<uint64_t> slots;
        AppendNumbers({at, std::min(at + kSlotsAtOnce, span.numbers.end)}, &slots);
        records().ToSlots(&slots);
        for (const uint64_t slot : slots) builder_->Add(next.counts[slot - first_slot], bytes);
      }
      return Status();
    });
  }

  py::tuple Finish() {
    layout_.blocks = builder_->Finish();
    const rows::LayoutTotals& all = builder_->totals();
    return py::make_tuple(
        py::bytes(layout_.Serialize()),
        std::vector{all.rows, all.steps, all.padding, all.lost, all.damaged, all.mismatched},
        std::vector{all.first_damaged, all.first_mismatched, all.first_too_long});
  }

 private:
  IndexOptions OptionsOf(const std::string& folder, const std::string& file_hints) const {
    IndexOptions options;
    options.folder = folder;
    options.warn = LogWarning;
    RaiseIfError(FileHints::Parse(file_hints, manifest_->files(), &options.hints));
    return options;
  }
  const Selection& records() const { return mixture_.sources()[0]; }

  const std::shared_ptr<const RowSpec> spec_;
  const std::shared_ptr<const Manifest> manifest_;
  Catalog catalog_;
  const rows::StepStore store_;
  Mixture mixture_;
  std::optional<rows::LayoutBuilder> builder_;
  rows::RowLayout layout_;
};

}  // namespace

void BindRows(py::module_& module) {
  module.def("blank_record", &BlankRecordOf);
  py::class_<RowSpec, std::shared_ptr<RowSpec>>(module, "RowSpec")
      .def(py::init(&NewRowSpec))
      .def_property_readonly("is_random",
                             [](const RowSpec& self) { return self.decoded->is_random(); })
      .def_property_readonly("counting_key",
                             [](const RowSpec& self) { return py::bytes(self.CountingKey()); })
      .def("outputs", &RowOutputs);
  py::class_<FileCounts>(module, "FileCounts").def(py::init([](size_t records) {
    return FileCounts{StepCounts(records)};
  }));
  py::class_<StepCounter>(module, "StepCounter")
      .def(py::init<std::vector<std::string>, const Summaries&, const std::string&,
                    std::shared_ptr<RowSpec>, const std::string&, const std::string&>())
      .def("folder_of", &StepCounter::FolderOf)
      .def("files", &StepCounter::Files)
      .def("find", &StepCounter::Find)
      .def("count", &StepCounter::CountSteps)
      .def("store", &StepCounter::Store)
      .def("examine", &StepCounter::Examine)
      .def("describe", &StepCounter::Describe)
      .def("add", &StepCounter::Add)
      .def("finish", &StepCounter::Finish);
}

}  // namespace dataops
