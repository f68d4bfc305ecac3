// Gives any bytes to the parsers of rows: as a spec, a layout, a side file, and as records that are
// then written as rows.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>

#include "cc/core/rows/row_layout.h"
#include "cc/core/rows/row_writer.h"

namespace dataops::rows {
namespace {

void Require(bool holds) {
  if (!holds) std::abort();
}

// Of one feature, which is stored as "a".
std::string Describe(FuzzedDataProvider& input) {
  const auto dtype = static_cast<decode::DType>(input.ConsumeIntegralInRange(0, 12));
  FieldWriter array;
  for (const uint64_t number : {1, 0, 1}) array.Number(number);
  for (const char* name : {"a", "a"}) array.Text(name);
  array.Number(0);
  array.Text(InfoOf(dtype).name);
  array.Text(input.PickValueInArray({"list", "list", "raw", "zlib", "tensor", "npy"}));
  array.Number(1);
  array.Number(input.ConsumeIntegralInRange(1, 3));

  FieldWriter spec;
  const auto choose = [&](int least, int most) {
    const int chosen = input.ConsumeIntegralInRange(least, most);
    spec.Number(chosen);
    return chosen;
  };
  spec.Number(1);
  const bool packs = choose(0, 2) != static_cast<int>(Method::kWindows);
  choose(1, 9);      // The length or the stride.
  choose(0, 2);      // `too_long` or `edges`.
  choose(0, packs);  // `eos`, or no context.
  if (!packs) spec.Text("");
  spec.Text(array.bytes());
  choose(0, 1);  // Whether steps are bytes.
  if (packs) {
    for (int fill = 0; fill < 2; ++fill) spec.Text(std::string(InfoOf(dtype).size, fill));
  } else {
    for (int offsets = choose(1, 4); offsets > 0; --offsets) choose(-3, 70);
  }
  return spec.bytes();
}

// Some bytes in the framing of a Feature or a FeatureList, which chance would seldom find.
std::string Record(FuzzedDataProvider& input) {
  const auto field = [](char tag, const std::string& body) {
    return std::string{tag, static_cast<char>(body.size() | 0x80),
                       static_cast<char>(body.size() >> 7)} +
           body;
  };
  const int depth = input.ConsumeIntegralInRange(0, 3);
  const char kind = input.PickValueInArray({'\x0a', '\x12', '\x1a'});
  const bool is_list = input.ConsumeBool();
  std::string bytes = input.ConsumeRandomLengthString(300);
  if (depth == 0) return bytes;
  if (depth > 2) bytes = field('\x0a', bytes);
  if (depth > 1) bytes = is_list ? field('\x0a', field(kind, bytes)) : field(kind, bytes);
  return field(is_list ? '\x12' : '\x0a', field('\x0a', field('\x0a', "a") + field('\x12', bytes)));
}

void WriteAll(const RowSpec& spec, const std::vector<std::vector<char>>& records) {
  StepTable table(spec);
  LayoutBuilder builder(spec, 0);
  for (const std::vector<char>& record : records) {
    table.Add({record.empty() ? "" : record.data(), record.size()});
    if (!IsBad(table.counts().back()) && table.counts().back() > 400) return;
    builder.Add(table.counts().back(), 0);
  }
  for (const RecordBlock& block : builder.Finish()) {
    const auto first = table.counts().begin() + block.first_record;
    const StepCounts counts(first, first + block.records);
    const BlockRows made(spec, counts, block.skip, block.rows);
    Require(CheckOf(counts) == block.check && made.CheckRows(block.rows).ok());
    std::vector<Row> rows;
    std::vector<RowPiece> pieces;
    while (rows.size() < block.rows) {
      const size_t first_piece = pieces.size();
      made.VisitPieces(rows.size(), [&](Piece piece) {
        piece.record += block.first_record;
        pieces.push_back({piece});
      });
      rows.push_back({&spec, &table, first_piece, pieces.size()});
    }
    RowWriter writer(spec, rows, pieces, /*has_valid=*/false);
    writer.Start(nullptr);
    for (size_t task = 0; task < writer.tasks(); ++task) writer.Run(task);
    std::string examples;
    for (size_t row = 0; row < rows.size(); ++row) writer.AppendExample(row, &examples);
  }
}

void Fuzz(FuzzedDataProvider& input) {
  std::shared_ptr<const RowSpec> spec;
  std::string description = Describe(input);
  Require(RowSpec::Create(description, &spec).ok());
  if (input.ConsumeBool()) {
    std::vector<std::vector<char>> records;  // Each by itself, so that a read beyond it is noticed.
    while (input.remaining_bytes() > 0 && records.size() < 20) {
      const std::string record = Record(input);
      records.emplace_back(record.begin(), record.end());
    }
    return WriteAll(*spec, records);
  }
  const size_t at = input.ConsumeIntegralInRange<size_t>(0, description.size());
  const std::string bytes = input.ConsumeRemainingBytesAsString();
  if (RowSpec::Create(description.replace(at, bytes.size(), bytes), &spec).ok())
    Require(!spec->CountingKey().empty());
  if (RowLayout layout; RowLayout::Parse(bytes, 100, 1, &layout).ok())
    Require(bytes.rfind(layout.Serialize(), 0) == 0);
  if (const auto counts = DecodeStepFile(bytes)) Require(EncodeStepFile(*counts) == bytes);
}

}  // namespace
}  // namespace dataops::rows

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  dataops::rows::Fuzz(input);
  return 0;
}
