// Binds what `scan` is made of: the survey of records, and a Loader as an Arrow stream.
#include <pybind11/stl.h>

#include <memory>
#include <optional>
#include <utility>

#include "cc/core/arrow/export.h"
#include "cc/core/arrow/survey.h"
#include "cc/core/arrow/table_parser.h"
#include "cc/python/bindings.h"
#include "cc/python/foreign_calls.h"
#include "cc/python/reading.h"

namespace dataops {
namespace {

using arrow::Survey;
using arrow::TableParser;
using BatchRanges = std::vector<std::pair<uint64_t, uint64_t>>;

constexpr std::pair<example::Kind, const char*> kKindNames[] = {{example::Kind::kBytes, "bytes"},
                                                                {example::Kind::kFloat, "float32"},
                                                                {example::Kind::kInt64, "int64"}};

void RequestAll(const LoadPlan& plan, const BatchRanges& ranges, Loader& loader) {
  const uint64_t last = plan.schedule().batches();
  for (const auto& [begin, end] : ranges)
    loader.Request({std::min({begin, end, last}), std::min(end, last)});
}

py::dict DescribeSightings(const Survey::Features& features) {
  py::dict described;
  for (const auto& [key, kinds] : features) {
    py::list sightings;
    for (const auto& [kind, name] : kKindNames) {
      if (const auto found = kinds.find(kind); found != kinds.end()) {
        const arrow::Sighting& seen = found->second;
        sightings.append(py::make_tuple(name, seen.records, seen.is_scalar, seen.is_text,
                                        DecodeMessage(seen.first_record)));
      }
    }
    described[py::bytes(key)] = sightings;
  }
  return described;
}

// Adds up what several samples hold. For one thread at a time.
class Surveyor {
 public:
  Surveyor(Survey::Wanted features, Survey::Wanted lists)
      : format_(Survey::Format(std::move(features), std::move(lists))) {}

  void AddBatches(std::shared_ptr<LoadPlan> plan, const BatchRanges& ranges,
                  const py::object& reading) {
    LoaderOptions options = LoaderOptionsOf(*plan, reading, LogWarning);
    options.policy = {UINT64_MAX, [](const std::string&) {}};  // The scan reports damage.
    options.format = format_;
    const auto loader = MakeThreaded<Loader>(AnyFileSystem(), plan, std::move(options));
    RequestAll(*plan, ranges, *loader);
    RunWithoutGil([&](const Cancelled& cancelled) {
      while (loader->HasRequests()) {
        if (cancelled()) return CancelledError();
        std::any product;
        DATAOPS_RETURN_IF_ERROR(loader->Next(cancelled, &product));
        DATAOPS_RETURN_IF_ERROR(Merge(product));
      }
      return Status();
    });
  }

  void AddRecords(const std::string& path, uint64_t first, std::vector<std::string_view> records) {
    RecordBatch batch;
    batch.records = std::move(records);
    const auto describe_row = [&](size_t row) { return Concat(path, ": record ", first + row); };
    std::any product;
    uint64_t bytes = 0;
    RaiseIfError(format_.parse(batch, describe_row, &product, &bytes));
    RaiseIfError(Merge(product));
  }

  py::tuple Findings() const {
    return py::make_tuple(DescribeSightings(all_.features), DescribeSightings(all_.lists),
                          DecodeMessage(all_.first_malformed));
  }

 private:
  Status Merge(const std::any& product) {
    const auto* const survey = std::any_cast<Survey>(&product);
    return survey ? all_.Merge(*survey) : Status();
  }

  const BatchFormat format_;
  Survey all_;
};

arrow::Column TableColumnOf(py::handle given) {
  const auto flag = [&](const char* name) { return given.attr(name).cast<bool>(); };
  arrow::Column column;
  column.name = given.attr("name").cast<std::string>();
  column.key = given.attr("key").cast<std::string>();
  const auto dtype = given.attr("dtype").cast<std::string>();
  column.is_text = dtype == "text";
  for (const auto& [kind, name] : kKindNames) {
    if ((column.is_text ? "bytes" : dtype) == name) column.kind = kind;
  }
  column.shape = given.attr("shape").cast<std::vector<int64_t>>();
  column.is_list = flag("is_list");
  column.is_inferred = flag("is_inferred");
  column.is_nullable = flag("is_nullable");
  column.fill = given.attr("fill").cast<std::vector<std::string>>();
  return column;
}

std::shared_ptr<TableParser> NewTableParser(const py::object& table) {
  const auto flag = [&](const char* name) { return table.attr(name).cast<bool>(); };
  arrow::TableSpec spec;
  for (const py::handle column : table.attr("columns"))
    spec.columns.push_back(TableColumnOf(column));
  spec.has_sequences = flag("has_sequences");
  spec.has_all_features = flag("has_all_features");
  spec.has_all_lists = flag("has_all_lists");
  spec.is_sampled = flag("is_sampled");
  RaiseIfError(
      decode::DecodePlan::Create(table.attr("decoded").cast<std::string>(), &spec.decoded));
  spec.numbers_records = flag("record_numbers");
  spec.names = table.attr("names").cast<std::vector<std::string>>();
  std::shared_ptr<const TableParser> parser;
  RaiseIfError(TableParser::Create(std::move(spec), &parser));
  return std::const_pointer_cast<TableParser>(parser);
}

// It holds nothing of Python's. The loader is made for the first batch, since some consumers open a
// stream for its schema alone.
class LoaderSource final : public arrow::BatchSource {
 public:
  LoaderSource(std::shared_ptr<const LoadPlan> plan, BatchRanges ranges, LoaderOptions options)
      : plan_(std::move(plan)), ranges_(std::move(ranges)), options_(std::move(options)) {}

  ~LoaderSource() override {
    static_cast<void>(calls_.Run([&](const Cancelled&) {
      loader_.reset();
      return Status();
    }));
  }

  Status Next(std::optional<arrow::Array>* batch) override {
    return calls_.Run([&](const Cancelled& cancelled) {
      if (!loader_) {
        loader_ = std::make_unique<Loader>(AnyFileSystem(), plan_, std::move(options_));
        RequestAll(*plan_, ranges_, *loader_);
      }
      DATAOPS_RETURN_IF_ERROR(loader_->CheckProcess());
      while (!*batch && loader_->HasRequests()) {
        if (cancelled()) return CancelledError();
        std::any product;
        DATAOPS_RETURN_IF_ERROR(loader_->Next(cancelled, &product));
        auto* const table = std::any_cast<arrow::Array>(&product);
        if (table != nullptr && table->length > 0) *batch = std::move(*table);
      }
      return Status();
    });
  }

 private:
  const std::shared_ptr<const LoadPlan> plan_;
  const BatchRanges ranges_;
  LoaderOptions options_;
  ForeignCalls calls_;
  std::unique_ptr<Loader> loader_;
};

// A capsule with an empty struct. It releases the struct, unless a consumer has moved that out.
template <typename Struct>
py::capsule NewCapsule(const char* name) {
  return py::capsule(
      new Struct(), name, +[](void* pointer) {
        const std::unique_ptr<Struct> held(static_cast<Struct*>(pointer));
        if (held->release != nullptr) held->release(held.get());
      });
}

py::capsule ExportSchema(const TableParser& parser) {
  py::capsule capsule = NewCapsule<ArrowSchema>("arrow_schema");
  Export(parser.schema(), capsule.get_pointer<ArrowSchema>());
  return capsule;
}

py::capsule ExportStream(const std::shared_ptr<TableParser>& parser, std::shared_ptr<LoadPlan> plan,
                         BatchRanges ranges, const py::object& reading) {
  LoaderOptions options = LoaderOptionsOf(*plan, reading, LogWarningSoon);
  options.format = TableParser::FormatOf(parser, SkipsMismatches(reading));
  py::capsule capsule = NewCapsule<ArrowArrayStream>("arrow_array_stream");
  Export(parser->schema(),
         std::make_unique<LoaderSource>(std::move(plan), std::move(ranges), std::move(options)),
         capsule.get_pointer<ArrowArrayStream>());
  return capsule;
}

}  // namespace

void BindArrowStream(py::module_& module) {
  py::class_<Surveyor>(module, "Surveyor")
      .def(py::init<Survey::Wanted, Survey::Wanted>())
      .def("add_batches", &Surveyor::AddBatches)
      .def("add_records", &Surveyor::AddRecords)
      .def("findings", &Surveyor::Findings);
  py::class_<TableParser, std::shared_ptr<TableParser>>(module, "TableParser")
      .def(py::init(&NewTableParser))
      .def("schema", &ExportSchema)
      .def("stream", &ExportStream);
}

}  // namespace dataops
