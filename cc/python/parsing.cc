// Schemas and parsers, and what the command line asks about single images and arrays.
#include <pybind11/stl.h>

#include "cc/core/decode/image_reader.h"
#include "cc/core/decode/stored_array.h"
#include "cc/python/array_parser.h"
#include "cc/python/bindings.h"
#include "cc/python/schema.h"

namespace dataops {
namespace {

using decode::DecodePlan;

std::shared_ptr<DecodePlan> NewDecodePlan(const std::string& description) {
  std::shared_ptr<const DecodePlan> plan;
  RaiseIfError(DecodePlan::Create(description, &plan));
  return std::const_pointer_cast<DecodePlan>(plan);
}

py::list DecodedOutputs(const DecodePlan& plan, int64_t rows) {
  py::list outputs;
  for (const auto& output : plan.Outputs(rows))
    outputs.append(
        py::make_tuple(output.name, InfoOf(output.dtype).name, output.shape, output.is_row_splits));
  return outputs;
}

py::tuple ImageHeaderOf(const py::bytes& stored) {
  std::unique_ptr<decode::ImageReader> reader;
  RaiseIfError(decode::ImageReader::Open(std::string_view(stored), &reader));
  const decode::ImageHeader& header = reader->header();
  return py::make_tuple(header.format, header.size.height, header.size.width, header.channels,
                        header.bits, header.has_palette);
}

py::tuple ArrayHeaderOf(const py::bytes& stored, const std::string& encoding) {
  decode::StoredArray array;
  RaiseIfError(
      (encoding == "npy" ? decode::OpenNpy : decode::OpenTensor)(std::string_view(stored), &array));
  return py::make_tuple(InfoOf(array.dtype).name, array.shape);
}

RecordBatch ViewsOf(const std::vector<py::bytes>& records) {
  RecordBatch batch;
  for (const py::bytes& record : records) batch.records.push_back(std::string_view(record));
  return batch;
}

py::list ParseRecords(const ArrayParser& parser, const std::vector<py::bytes>& records) {
  const RecordBatch batch = ViewsOf(records);
  ArrayBatch parsed;
  RunWithoutGil(
      [&](const Cancelled& cancelled) { return parser.ParseAndDecode(batch, cancelled, &parsed); });
  return parsed.ToNumpy();
}

py::list FindMismatches(const ArrayParser& parser, const std::vector<py::bytes>& records) {
  const RecordBatch batch = ViewsOf(records);
  std::vector<Mismatch> mismatches;
  RunWithoutGil([&](const Cancelled& cancelled) {
    return parser.FindAllMismatches(batch, cancelled, &mismatches);
  });
  py::list listed;
  for (const auto& [row, problem] : mismatches)
    listed.append(py::make_tuple(row, DecodeMessage(problem)));
  return listed;
}

}  // namespace

void BindParsing(py::module_& module) {
  module.def("list_outputs", &DescribeOutputs);
  module.def("image_header", &ImageHeaderOf);
  module.def("array_header", &ArrayHeaderOf);
  py::class_<DecodePlan, std::shared_ptr<DecodePlan>>(module, "DecodePlan")
      .def(py::init(&NewDecodePlan))
      .def_property_readonly("is_random", &DecodePlan::is_random)
      .def_property_readonly("row_bytes", &DecodePlan::row_bytes)
      .def("outputs", &DecodedOutputs);
  py::class_<ArrayParser, std::shared_ptr<ArrayParser>>(module, "ArrayParser")
      .def(py::init<const Columns&, const std::optional<Columns>&, ArrayParser::Defaults,
                    const std::string&, bool, bool>())
      .def("parse", &ParseRecords)
      .def("mismatches", &FindMismatches);
}

}  // namespace dataops
