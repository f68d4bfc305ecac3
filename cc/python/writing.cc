#include <pybind11/stl.h>

#include <cerrno>
#include <memory>
#include <string>
#include <utility>

#include "cc/core/index/index_store.h"
#include "cc/core/write/file_writer.h"
#include "cc/python/arrow_input.h"
#include "cc/python/bindings.h"
#include "cc/python/table.h"

namespace dataops {
namespace {

class Writer {
 public:
  Writer(const std::string& path, const std::string& compression_name, py::object folder,
         bool will_be_synced)
      : folder_(std::move(folder)) {
    Compression compression;
    RaiseIfError(ParseCompression(compression_name, &compression));
    writer_ = MakeThreaded<FileWriter>(compression);
    Run([&](FileWriter& writer, const Cancelled&) { return writer.Create(path, will_be_synced); });
  }

  void Write(const py::bytes& record) { Add(record); }

  size_t WriteRecords(const py::list& records, size_t begin, size_t end, uint64_t until_bytes) {
    for (; begin < end && size() < until_bytes; ++begin) Write(py::object(records[begin]));
    return begin;
  }

  size_t WriteRows(Table& table, size_t begin, size_t end, uint64_t until_bytes) {
    end = std::min(end, table.rows());
    // Where one row needs Python, most will.
    for (bool is_plain = true; begin < end && size() < until_bytes;) {
      if (is_plain && writer_->IsWorthSharing(end - begin)) {
        const size_t next = AddPlainRows(table, begin, end, until_bytes);
        is_plain = std::exchange(begin, next) < next;
      } else {
        Add(table.Encode(begin++));
      }
    }
    return begin;
  }

  py::bytes Finish() {
    std::string index;
    Run([&](FileWriter& writer, const Cancelled& stop) {
      return writer.Finish(*AnyFileSystem(), stop, &index);
    });
    Abandon();
    return index;
  }

  void Abandon() { writer_.reset(); }

  uint64_t size() const { return Open()->stream_bytes(); }

 private:
  const std::shared_ptr<FileWriter>& Open() const {
    if (!writer_) throw py::value_error("the writer is closed");
    return writer_;
  }

  // Keeps the GIL for up to a block, since giving it up can cost milliseconds.
  void Add(std::string_view record) {
    RaiseIfError(Open()->Add(record));
    if (writer_->has_new_blocks()) Run(&FileWriter::CatchUp);
  }

  size_t AddPlainRows(const Table& table, size_t row, size_t end, uint64_t until_bytes) {
    const FileWriter::EncodeRows encode = [&table](size_t first, size_t last, FramedRun& run) {
      table.EncodePlain(first, last, run);
    };
    const Status with_gil =
        table.has_objects() ? writer_->AddRows(encode, end, until_bytes, &row) : Status();
    Run([&](FileWriter& writer, const Cancelled& stop) {
      DATAOPS_RETURN_IF_ERROR(table.has_objects() ? with_gil
                                                  : writer.AddRows(encode, end, until_bytes, &row));
      return writer.CatchUp(stop);
    });
    return row;
  }

  void Run(const std::function<Status(FileWriter&, const Cancelled&)>& work) {
    // A signal's handler may close this writer meanwhile.
    const std::shared_ptr<FileWriter> writer = Open();
    int error_number = 0;
    RunWithoutGil([&](const Cancelled& stop) {
      const Status status = work(*writer, stop);
      if (status.code() == Code::kUnknown) error_number = writer->error_number();
      return error_number != 0 ? Status() : status;
    });
    if (error_number == 0) return;
    errno = error_number;
    PyErr_SetFromErrnoWithFilenameObject(PyExc_OSError, folder_.ptr());
    throw py::error_already_set();
  }

  const py::object folder_;
  std::shared_ptr<FileWriter> writer_;
};

py::list EncodeAll(Table& table) {
  py::list records;
  for (size_t row = 0; row < table.rows(); ++row) records.append(py::bytes(table.Encode(row)));
  return records;
}

void KeepIndex(const std::string& path, std::string index, const std::string& folder) {
  IndexOptions options;
  options.folder = folder;
  options.warn = LogWarning;
  RunWithoutGil([&](const Cancelled&) {
    return IndexStore(AnyFileSystem(), options).StoreForWritten(path, std::move(index));
  });
}

}  // namespace

void BindWriting(py::module_& module) {
  py::class_<Table>(module, "Table")
      .def(py::init<size_t, size_t, py::object>())
      .def_property_readonly_static("KINDS",
                                    [](const py::object&) {
                                      using example::Kind;
                                      return py::make_tuple(static_cast<int>(Kind::kInt64),
                                                            static_cast<int>(Kind::kFloat),
                                                            static_cast<int>(Kind::kBytes));
                                    })
      .def("add_column", &Table::AddColumn)
      .def("add_flat_column", &Table::AddFlatColumn)
      .def("find_kind", &Table::FindKind)
      .def("__len__", &Table::rows)
      .def("encode", &EncodeAll);
  py::class_<Writer>(module, "Writer")
      .def(py::init<const std::string&, const std::string&, py::object, bool>())
      .def("write", &Writer::Write)
      .def("write_some", &Writer::WriteRecords)
      .def("write_some", &Writer::WriteRows)
      .def("finish", &Writer::Finish)
      .def("abandon", &Writer::Abandon)
      .def_property_readonly("size", &Writer::size);
  module.def("keep_index", &KeepIndex);
  BindArrowInput(module);
}

}  // namespace dataops
