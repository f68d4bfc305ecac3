#include "cc/core/rows/step_table.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "cc/core/decode/batch_decoder.h"
#include "cc/core/decode/inflate.h"
#include "cc/core/example/errors.h"
#include "cc/core/example/varints.h"

namespace dataops::rows {
namespace {

using decode::ArraySpec;
using decode::DType;
using decode::Encoding;
using example::Cursor;
using example::Dialect;
using example::Kind;
using example::List;

// A piece of best fit begins and ends where these chunks do. A window takes a few values from
// anywhere.
uint64_t ChunkValues(const RowSpec& spec, const StepFeature& feature) {
  constexpr uint64_t kFewest = 64;
  return std::max(spec.length * feature.width, kFewest);
}

template <typename... Parts>
Status Unfit(const Parts&... parts) {
  return Error(Code::kInvalidArgument, parts...);
}

Status Malformed(std::string_view stored, Kind kind) {
  return decode::Malformed({stored, Dialect::kExampleBatch}, kind);
}

Status NotWholeSteps(const ArraySpec& spec, uint64_t each, const char* unit, uint64_t found) {
  return Unfit("has the wrong length: a step of the shape ", decode::ShapeText(spec.shape),
               " takes ", each, " ", unit, ", found ", found);
}

// Where the values of a list go on after `count` of them, which it must have.
const char* SkipValues(const List& list, bool is_float, uint64_t count) {
  if (is_float) return list.bytes.at + count * (sizeof(float) + !list.packed);
  if (!list.packed) count *= 2;  // A tag looks like a varint of one byte.
  const char* at = list.bytes.at;
  // As many bytes as there are values left cannot hold too many.
  while (count >= 64) {
    const Cursor run{at, at + count / 16 * 16};
    count -= CountVarints(run);
    at = run.end;
  }
  for (; count >= 8; at += 8)
    count -= ((~Load<uint64_t>(at) & example::kVarintMarks) >> 7) * 0x0101010101010101 >> 56;
  for (; count > 0; ++at) count -= static_cast<uint8_t>(*at) < 0x80;
  return at;
}

size_t VarintSize(uint64_t value) { return value < 0x80 ? 1 : 1 + VarintSize(value >> 7); }
size_t FieldSize(size_t size) { return 1 + VarintSize(size) + size; }

void BeginField(uint8_t tag, uint64_t size, std::string* out) {
  out->push_back(tag);
  for (; size >= 0x80; size >>= 7) out->push_back(static_cast<char>(size | 0x80));
  out->push_back(static_cast<char>(size));
}

}  // namespace

void StepTable::Clear() {
  counts_.clear();
  chunks_.clear();
  starts_.assign(1, 0);
  context_.clear();
  blocks_.clear();
  problems_.clear();
}

void StepTable::Add(std::string_view record) {
  uint32_t steps = kDamaged;
  if (spec_.context) context_.resize(context_.size() + spec_.context->columns().size());
  if (const Status status = record.data() ? Parse(record, &steps) : Status(); !status.ok()) {
    problems_[counts_.size()] = status.message();
    steps = kMismatched;
  }
  counts_.push_back(steps);
  starts_.resize(counts_.size() * spec_.features.size() + 1, chunks_.size());
}

Status StepTable::Parse(std::string_view record, uint32_t* steps) {
  const example::Schema& schema = spec_.decoded->schema();
  features_.assign(schema.columns().size(), {});
  lists_.assign(features_.size(), {});
  example::Defect defect;
  for (const auto& [keys, found] : {std::pair(&schema, &features_), {&*spec_.lists, &lists_}}) {
    if (!keys->Locate(record, {}, found->data(), &defect))
      return Unfit(Diagnose(*keys, std::vector<bool>(found->size(), true), record));
  }
  if (const auto& context = spec_.context)
    context->Locate(record, {}, &context_[counts_.size() * context->columns().size()], &defect);

  for (size_t f = 0; f < spec_.features.size(); ++f) {
    uint64_t own = 0;
    DATAOPS_RETURN_IF_ERROR(WithName(*spec_.features[f].decoded, AddColumn(f, record, &own)));
    starts_.push_back(chunks_.size());
    if (f > 0 && own != *steps) {
      return Unfit("its features disagree in length: '", spec_.features[0].decoded->name, "' has ",
                   *steps, " steps, and '", spec_.features[f].decoded->name, "' has ", own);
    }
    *steps = own;
  }
  return {};
}

Status StepTable::AddColumn(size_t index, std::string_view record, uint64_t* steps) {
  const StepFeature& feature = spec_.features[index];
  const size_t column = spec_.decoded->column_of(index);
  values_ = 0;
  if (lists_[column].data() != nullptr) {
    DATAOPS_RETURN_IF_ERROR(AddFeatureList(feature, lists_[column]));
  } else if (features_[column].data() != nullptr) {
    DATAOPS_RETURN_IF_ERROR(AddFeature(feature, features_[column], /*is_one_step=*/false));
  } else {
    const bool has_lists = !spec_.lists->KeysIn(record).empty();
    return Unfit(
        "is required: found no such key",
        ListKeys(has_lists ? *spec_.lists : spec_.decoded->schema(), record, feature.decoded->key));
  }
  if (values_ % feature.width != 0)
    return NotWholeSteps(*feature.decoded->array(), feature.width, "values", values_);
  *steps = values_ / feature.width;
  return *steps <= kMaxSteps ? Status() : Unfit("has more than ", kMaxSteps, " steps");
}

Status StepTable::AddFeatureList(const StepFeature& feature, std::string_view list) {
  Cursor rest = Cursor::Over(list);
  for (uint64_t step = 0; !rest.empty(); ++step) {
    std::string_view stored;
    Status status = rest.Accept(example::kDelimited1) && rest.Bytes(&stored)
                        ? AddFeature(feature, stored, /*is_one_step=*/true)
                        : Unfit("is malformed");
    if (const uint64_t found = values_ - step * feature.width;
        status.ok() && found != feature.width)
      status = Unfit("has the wrong length: expected ", feature.width, " value(s), found ", found);
    if (!status.ok()) return Unfit("at step ", step, " ", status.message());
  }
  return {};
}

Status StepTable::AddFeature(const StepFeature& feature, std::string_view stored,
                             bool is_one_step) {
  if (stored.empty()) return {};
  const ArraySpec* const array = feature.is_bytes ? nullptr : feature.decoded->array();
  if (array && array->encoding == Encoding::kList) return AddNumbers(feature, stored);
  List list;
  if (!OpenList(stored, Kind::kBytes, Dialect::kExampleBatch, &list))
    return Malformed(stored, Kind::kBytes);
  const bool is_zlib = array && array->encoding == Encoding::kZlib;
  if (is_zlib && !is_one_step && CountValues(list, Kind::kBytes) == 1)
    return AddInflated(*array, stored);
  for (std::string_view bytes; !list.bytes.empty();) {
    if (!list.bytes.Accept(example::kDelimited1) || !list.bytes.Bytes(&bytes))
      return Malformed(stored, Kind::kBytes);
    if (!array || is_zlib) {
      AddChunk(bytes, is_zlib ? feature.width : 1, is_zlib ? Form::kZlib : Form::kString);
    } else {
      DATAOPS_RETURN_IF_ERROR(AddArray(*array, bytes));
    }
  }
  return {};
}

Status StepTable::AddNumbers(const StepFeature& feature, std::string_view stored) {
  // Without the stored bytes, it is the dtype's own kind.
  const Kind kind = KindOfNumbers(*feature.decoded->array(),
                                  {feature.converts ? stored : "", Dialect::kExampleBatch});
  const bool is_float = kind == Kind::kFloat;
  List list;
  if (!OpenList(stored, kind, Dialect::kExampleBatch, &list)) return Malformed(stored, kind);
  uint64_t left = CountValues(list, kind);
  const bool is_whole = is_float
                            ? SkipValues(list, is_float, left) == list.bytes.end
                            : list.bytes.empty() || (left > 0 && (list.bytes.end[-1] & 0x80) == 0);
  if (!is_whole) return Malformed(stored, kind);
  if (is_float && list.packed && left > 0 && feature.decoded->array()->dtype == DType::kFloat32) {
    AddChunk({list.bytes.at, list.bytes.size()}, left, Form::kValues);
    return {};
  }
  const uint64_t most = is_float ? left : ChunkValues(spec_, feature);
  while (left > 0) {
    const uint64_t count = std::min(left, most);
    const char* const end = count == left ? list.bytes.end : SkipValues(list, is_float, count);
    AddChunk({list.bytes.at, static_cast<size_t>(end - list.bytes.at)}, count,
             is_float ? Form::kFloats : Form::kInt64s, list.packed);
    list.bytes.at = end;
    left -= count;
  }
  return {};
}

// One bytes value holds a step or several.
Status StepTable::AddArray(const ArraySpec& spec, std::string_view bytes) {
  const size_t size = InfoOf(spec.dtype).size;
  if (spec.encoding == Encoding::kTensor || spec.encoding == Encoding::kNpy) {
    decode::StoredArray array;
    DATAOPS_RETURN_IF_ERROR(spec.encoding == Encoding::kTensor ? OpenTensor(bytes, &array)
                                                               : OpenNpy(bytes, &array));
    if (array.dtype != spec.dtype || array.shape.size() - spec.shape.size() > 1 ||
        !std::equal(spec.shape.rbegin(), spec.shape.rend(), array.shape.rbegin())) {
      return Unfit("holds the wrong array: a step is ", InfoOf(spec.dtype).name, " of the shape ",
                   decode::ShapeText(spec.shape), ", found ", InfoOf(array.dtype).name,
                   " of the shape ", decode::ShapeText(array.shape));
    }
    bytes = array.values;
    if (!bytes.empty() && (array.is_big_endian || array.is_column_major)) {
      char* const copy = blocks_.emplace_back(std::make_shared<Block>(bytes.size()))->data();
      CopyValues(array, copy);
      bytes = {copy, bytes.size()};
    }
  }
  if (bytes.size() % (spec.values() * size) != 0)
    return NotWholeSteps(spec, spec.values() * size, "bytes", bytes.size());
  if (!bytes.empty()) AddChunk(bytes, bytes.size() / size, Form::kValues);
  return {};
}

// A lone stream may hold any number of steps, which only inflating it tells.
Status StepTable::AddInflated(const ArraySpec& spec, std::string_view stored) {
  ArraySpec all_steps = spec;
  all_steps.shape.insert(all_steps.shape.begin(), -1);
  decode::RaggedRow row;
  DATAOPS_RETURN_IF_ERROR(ReadRaggedRow(all_steps, {stored, Dialect::kExampleBatch}, &row));
  blocks_.push_back(row.blocks[0]);
  return AddArray(spec, row.parts[0].values);
}

void StepTable::AddChunk(std::string_view bytes, uint64_t values, Form form, bool is_packed) {
  chunks_.push_back(
      {bytes.data(), values_ += values, static_cast<uint32_t>(bytes.size()), form, is_packed});
}

Status StepTable::Read(size_t record, size_t feature, uint64_t first, uint64_t count,
                       char* out) const {
  const ArraySpec& spec = *spec_.features[feature].decoded->array();
  const uint64_t width = spec_.features[feature].width, end = (first + count) * width;
  const size_t size = InfoOf(spec.dtype).size;
  const Chunk* const chunks = ChunksOf(record, feature);
  uint64_t at = first * width;
  for (const Chunk* chunk = ChunkWith(record, feature, at); at < end; ++chunk) {
    const uint64_t begin = chunk == chunks ? 0 : chunk[-1].end;
    const uint64_t values = std::min(end, chunk->end) - at;
    DATAOPS_RETURN_IF_ERROR(ReadChunk(spec, *chunk, at - begin, {at, at + values}, out));
    out += values * size;
    at += values;
  }
  return {};
}

void StepTable::Prefetch(size_t record, size_t feature, uint64_t first, uint64_t count) const {
  constexpr size_t kMostBytes = 4096;
  const uint64_t width = spec_.features[feature].width, value = first * width;
  const Chunk* const chunk = ChunkWith(record, feature, value);
  if (chunk == ChunksOf(record, feature + 1)) return;
  // Varints differ in size, so this is a guess.
  const uint64_t begin = chunk == ChunksOf(record, feature) ? 0 : chunk[-1].end;
  const double each = static_cast<double>(chunk->size) / (chunk->end - begin);
  const size_t skipped = std::min<size_t>((value - begin) * each, chunk->size);
  example::Prefetch(chunk->bytes().substr(skipped),
                    std::min<double>(count * width * each + 63, kMostBytes));
}

const StepTable::Chunk* StepTable::ChunkWith(size_t record, size_t feature, uint64_t value) const {
  return std::partition_point(ChunksOf(record, feature), ChunksOf(record, feature + 1),
                              [&](const Chunk& each) { return each.end <= value; });
}

Status StepTable::ReadChunk(const ArraySpec& spec, const Chunk& chunk, uint64_t skipped,
                            std::pair<uint64_t, uint64_t> values, char* out) {
  const uint64_t count = values.second - values.first;
  if (chunk.form == Form::kFloats || chunk.form == Form::kInt64s) {
    const bool is_float = chunk.form == Form::kFloats;
    List list{Cursor::Over(chunk.bytes()), chunk.is_packed};
    list.bytes.at = SkipValues(list, is_float, skipped);
    if (values.second < chunk.end) list.bytes.end = SkipValues(list, is_float, count);
    return ReadNumbers(spec, {{}, Dialect::kExampleBatch}, is_float ? Kind::kFloat : Kind::kInt64,
                       list, values.first, count, out);
  }
  const size_t size = InfoOf(spec.dtype).size, bytes = count * size;
  if (chunk.form == Form::kValues) {
    std::memcpy(out, chunk.data + skipped * size, bytes);
  } else if (size_t found = 0;
             decode::InflateZlib(chunk.bytes(), out, bytes, &found) != decode::Inflated::kOk ||
             found != bytes) {
    return Unfit("has a step that is not a zlib stream of ", bytes,
                 " bytes: it begins with the bytes ", example::Preview(chunk.bytes()));
  }
  if (spec.dtype == DType::kBool) decode::MakeBools(out, bytes);
  return {};
}

// Examples that are joined end to end are one Example, so each feature can be one of its own.
void StepTable::AppendContext(size_t record, std::string* example) const {
  if (!spec_.context) return;
  const std::vector<example::Column>& columns = spec_.context->columns();
  for (size_t c = 0; c < columns.size(); ++c) {
    const std::string_view key = columns[c].key, stored = context_[record * columns.size() + c];
    if (stored.data() == nullptr) continue;
    const size_t entry = FieldSize(key.size()) + FieldSize(stored.size());
    BeginField(example::kDelimited1, FieldSize(entry), example);
    BeginField(example::kDelimited1, entry, example);
    BeginField(example::kDelimited1, key.size(), example);
    example->append(key);
    BeginField(example::kDelimited2, stored.size(), example);
    example->append(stored);
  }
}

}  // namespace dataops::rows
