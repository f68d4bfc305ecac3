// Fuzzes the Example decoder. Every input is tried as a record, as packed varints, and as the
// recipe for a batch of nearly valid records, so that no corpus is needed. The decoder must agree
// with a plain reading of each record, and fail exactly when Diagnose finds something to report.
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/example/decoder.h"
#include "cc/core/example/errors.h"
#include "cc/core/example/varints.h"
#include "cc/fuzz/example_tools.h"

namespace dataops::example {
namespace {

std::string WriteRecord(Recipe* recipe, const std::vector<Column>& columns) {
  std::string map;
  for (size_t i = 0, extra = recipe->Below(3); i < columns.size() + extra; ++i) {
    const Column& column = columns[i < columns.size() ? i : recipe->Below(columns.size())];
    const size_t form = recipe->Below(16);
    const std::string key =
        Field(recipe, kDelimited1, form == 1 ? Keys()[recipe->Below(Keys().size())] : column.key);
    const std::string value =
        Field(recipe, kDelimited2, form == 2 ? "" : WriteFeature(recipe, column));
    map += Field(recipe, kDelimited1, form == 3 ? value + key : key + value);
  }
  std::string record = Field(recipe, kDelimited1, map);
  if (recipe->Rarely()) record += recipe->Take(recipe->Below(32));
  return record;
}

// The Feature that counts for `column` in a record that is known to be well framed. Uses neither
// the key table nor any shortcut.
std::string_view FindPlainly(std::string_view record, const Column& column, bool batched) {
  std::string_view found;
  for (Cursor message = Cursor::Over(record); !message.empty();) {
    Cursor map, entry;
    uint32_t tag = 0, number = 0;
    if (message.Accept(kDelimited1)) {
      Require(message.Message(&map), "a located record has whole maps");
    } else {
      Require(message.Varint(&tag), "a located record has whole tags");
      if (tag % 8 == 0 || tag % 8 == 2) message.Varint(&number);
      if (tag % 8 == 1 || tag % 8 == 5) message.Skip(tag % 8 == 1 ? 8 : 4);
      if (tag % 8 == 2 && number >> 31 == 0) message.Skip(std::min<size_t>(number, message.size()));
    }
    while (map.Accept(kDelimited1) && map.Message(&entry)) {
      std::string_view key, feature;
      while (entry.Varint(&tag) && entry.Bytes(tag == kDelimited1 ? &key : &feature)) continue;
      Require(entry.empty(), "a located record has whole entries");
      if (key != column.key) continue;
      if (!feature.empty() || (batched && column.layout == Layout::kJoined)) found = feature;
    }
    Require(map.empty(), "a located record has only entries in its maps");
  }
  return found;
}

void CheckBatch(const Schema& schema, bool batched, const std::vector<bool>& has_default,
                const std::vector<std::string_view>& records) {
  const std::vector<Column>& columns = schema.columns();
  const size_t rows = records.size();
  const Sink sink;
  Decoder<Sink> decoder(schema, records.data(), rows, sink);
  std::vector<Storage> outputs, fills;
  for (size_t c = 0; c < columns.size(); ++c) {
    const bool fixed = columns[c].layout == Layout::kFixed;
    outputs.emplace_back(columns[c].kind, fixed ? rows * columns[c].width : 0, 0);
    fills.emplace_back(columns[c].kind, fixed ? columns[c].width : 1, '?');
    decoder.output(c) = {outputs[c].data(), has_default[c] || !fixed ? fills[c].data() : nullptr};
  }
  bool decoded = decoder.Scan(rows / 8, rows) && decoder.Scan(0, rows / 8);
  if (decoded) {
    decoder.Measure();
    for (size_t c = 0; c < columns.size(); ++c) {
      if (columns[c].layout == Layout::kFixed) continue;
      const bool padded = columns[c].layout == Layout::kPadded;
      outputs[c] = {columns[c].kind, padded ? rows * decoder.longest(c) : decoder.offsets(c)[rows],
                    0};
      decoder.output(c).values = outputs[c].data();
    }
    // Later rows first, to expose a write that spills into the next row.
    decoded = decoder.Fill(rows / 2, rows) && decoder.Fill(0, rows / 2);
  }

  bool valid = true;
  for (const std::string_view record : records) {
    valid = valid && Diagnose(schema, has_default, record).empty();
  }
  Require(decoded == valid, "the decoder fails exactly when Diagnose has a reason");
  for (size_t c = 0; decoded && c < columns.size(); ++c) {
    Values expected;
    const Values fill = fills[c].values();
    for (const std::string_view record : records) {
      Values row =
          ReadPlainly(FindPlainly(record, columns[c], batched), columns[c].kind, schema.dialect());
      if (columns[c].layout == Layout::kFixed && row.empty()) row = fill;
      if (columns[c].layout == Layout::kPadded) row.resize(decoder.longest(c), fill[0]);
      expected.insert(expected.end(), row.begin(), row.end());
    }
    Require(outputs[c].values() == expected, "the decoder agrees with a plain reading");
  }
}

void CheckOrder(const Schema& schema, std::string_view teacher, std::string_view record) {
  std::vector<std::string_view> guided(schema.columns().size()), unguided(guided.size());
  Defect defect;
  const bool located = schema.Locate(record, {}, unguided.data(), &defect);
  Require(located == schema.Locate(record, schema.LearnOrder(teacher), guided.data(), &defect),
          "an expected order does not change what is valid");
  for (size_t c = 0; located && c < guided.size(); ++c) {
    Require(guided[c].data() == unguided[c].data() && guided[c].size() == unguided[c].size(),
            "an expected order does not change what is found");
  }
}

void CheckVarints(std::string_view input) {
  std::vector<int64_t> expected;
  bool valid = true;
  for (Cursor bytes = Cursor::Over(input); valid && !bytes.empty();) {
    valid = bytes.Varint(&expected.emplace_back());
  }
  const size_t count = CountVarints(Cursor::Over(input));
  Require(!valid || count == expected.size(), "valid varints are counted");
  for (const auto decode : {DecodeVarints, DecodeVarintsPortably}) {
    for (const size_t asked : {count, count + 1, count + 40, count / 2}) {
      std::vector<int64_t> values(asked);
      const bool decoded = decode(Cursor::Over(input), values.data(), asked);
      Require(decoded == (valid && asked == count), "only the right count of varints decodes");
      Require(!decoded || values == expected, "every way of decoding varints agrees");
    }
  }
}

void Fuzz(std::string_view input) {
  CheckVarints(input);

  constexpr Kind kKinds[] = {Kind::kBytes, Kind::kFloat, Kind::kInt64};
  constexpr size_t kWidths[] = {1, 1, 2, 40};
  Recipe recipe(input);
  std::vector<Column> columns;
  std::vector<bool> has_default;
  const size_t first_key = recipe.Below(Keys().size());
  for (size_t count = 1 + recipe.Below(4); columns.size() < count;) {
    const size_t choice = recipe.Below(144);
    const Layout layout = static_cast<Layout>(choice / 3 % 3);
    columns.push_back({Keys()[(first_key + columns.size()) % Keys().size()], kKinds[choice % 3],
                       layout, kWidths[choice / 9 % (layout == Layout::kFixed ? 4 : 3)]});
    has_default.push_back(choice / 36 != 0);
  }
  const bool batched = recipe.Below(2) == 0;
  const Schema schema(columns, batched ? Dialect::kExampleBatch : Dialect::kSingleExample);

  const ExactCopy raw(Recipe(recipe).Take(input.size()));
  CheckBatch(schema, batched, has_default, {raw.view()});
  CheckOrder(schema, raw.view(), raw.view());

  std::vector<ExactCopy> written;
  while (!recipe.empty() && written.size() < 20) {
    written.emplace_back(WriteRecord(&recipe, columns));
  }
  std::vector<std::string_view> records;
  for (const ExactCopy& record : written) {
    records.push_back(record.view());
    CheckOrder(schema, records[0], record.view());
  }
  CheckBatch(schema, batched, has_default, records);
}

}  // namespace
}  // namespace dataops::example

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  dataops::example::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
