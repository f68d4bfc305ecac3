#include "cc/core/rows/row_writer.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "cc/core/base/stats.h"
#include "cc/core/decode/batch_decoder.h"
#include "cc/core/decode/image_outputs.h"

namespace dataops::rows {
namespace {

// Work is counted in bytes copied.
constexpr uint64_t kTaskBytes = 2 << 20, kWorkOfAPixelByte = 24;

// The step that a window shows at an offset, if any.
std::optional<int64_t> StepAt(const RowSpec& spec, int64_t step, int64_t steps) {
  if (step >= 0 && step < steps) return step;
  if (spec.edges != Edges::kRepeat) return std::nullopt;
  return step < 0 ? 0 : steps - 1;
}

// The first step of a piece that a feature reads, if any.
std::optional<int64_t> FirstStepOf(const RowSpec& spec, const StepFeature& feature,
                                   const Piece& piece, int64_t steps) {
  if (spec.packs() && piece.begin < steps) return piece.begin;
  for (const int64_t offset : feature.offsets) {
    if (const auto step = StepAt(spec, piece.begin + offset, steps)) return step;
  }
  return std::nullopt;
}

void Repeat(std::string_view value, char* out, size_t bytes) {
  if (bytes == 0) return;
  if (value.find_first_not_of('\0') == value.npos) return void(std::memset(out, 0, bytes));
  std::memcpy(out, value.data(), value.size());
  for (size_t done = value.size(); done < bytes; done *= 2)
    std::memcpy(out + done, out, std::min(done, bytes - done));
}

}  // namespace

bool RowWriter::IsEmpty(const Row& row) const {
  return std::all_of(pieces_.begin() + row.first_piece, pieces_.begin() + row.end_piece,
                     [](const RowPiece& piece) { return piece.is_lost; });
}

void RowWriter::Start(BlockRecycler* recycler) {
  std::vector<decode::DecodedOutput> outputs = spec_.Outputs(rows_.size());
  FindImageSizes(&outputs);
  uint64_t row_bytes = 0;
  for (decode::DecodedOutput& output : outputs) {
    for (int64_t& size : output.shape) size = std::max<int64_t>(size, 0);
    const decode::Array& array =
        outputs_.emplace_back(decode::Array::Allocate(output.dtype, output.shape, recycler));
    const size_t bytes = array.row_bytes();
    strides_.emplace_back(bytes, array.shape.size() > 1 ? bytes / array.shape[1] : bytes);
    row_bytes += bytes;
  }
  task_rows_ = kTaskBytes / row_bytes / (HasImages() ? kWorkOfAPixelByte : 1) + 1;
}

bool RowWriter::HasImages() const {
  return std::any_of(rows_.begin(), rows_.end(),
                     [](const Row& row) { return row.spec->decoded->has_images(); });
}

// Images that are not resized take the size of the batch's first.
void RowWriter::FindImageSizes(std::vector<decode::DecodedOutput>* outputs) const {
  if (!HasImages()) return;
  for (const Row& row : rows_) {
    for (size_t f = 0; f < row.spec->features.size(); ++f) {
      const StepFeature& feature = row.spec->features[f];
      const decode::ImageSpec* const image = feature.decoded->image();
      if (image == nullptr) continue;
      int64_t* const sides = &(*outputs)[feature.outputs[0]].shape[2 + image->channels_first];
      for (size_t i = row.first_piece; i < row.end_piece && sides[0] < 0; ++i) {
        if (pieces_[i].is_lost) continue;
        const Piece& piece = pieces_[i].steps;
        const auto step = FirstStepOf(*row.spec, feature, piece, row.table->counts()[piece.record]);
        std::unique_ptr<decode::ImageReader> reader;
        if (!step ||
            !decode::ImageReader::Open(row.table->StringAt(piece.record, f, *step), &reader).ok())
          continue;
        sides[0] = reader->header().size.height;
        sides[1] = reader->header().size.width;
      }
    }
  }
}

uint64_t RowWriter::bytes() const {
  uint64_t bytes = 0;
  for (const decode::Array& output : outputs_) bytes += output.block->capacity();
  return bytes;
}

void RowWriter::Run(size_t task) {
  const Stopwatch parsing(Stat::kParsing);
  // Then most of its steps have just been read.
  const auto follows = [&](const Row& last, const Row& next) {
    if (next.spec->packs() || next.table != last.table || IsEmpty(last) || IsEmpty(next))
      return false;
    const Piece &before = pieces_[last.first_piece].steps, &after = pieces_[next.first_piece].steps;
    return after.record == before.record && after.begin == before.begin + 1;
  };
  const size_t end = std::min((task + 1) * task_rows_, rows_.size());
  for (size_t row = task * task_rows_; row < end; ++row) {
    if (row + 1 < end && !follows(rows_[row], rows_[row + 1])) Prefetch(rows_[row + 1]);
    Write(row);
  }
}

// Shuffled pieces lie far apart, and each is too short for the CPU to fetch ahead by itself.
void RowWriter::Prefetch(const Row& row) const {
  for (size_t i = row.first_piece; i < row.end_piece; ++i) {
    const Piece& piece = pieces_[i].steps;
    for (size_t f = 0; f < row.spec->features.size() && !pieces_[i].is_lost; ++f) {
      const StepFeature& feature = row.spec->features[f];
      const bool packs = row.spec->packs();
      const int64_t first = piece.begin + (packs ? 0 : feature.offsets[0]);
      row.table->Prefetch(piece.record, f, std::max<int64_t>(first, 0),
                          packs ? piece.size : feature.length);
    }
  }
}

void RowWriter::Write(size_t row) {
  const RowSpec& spec = *rows_[row].spec;
  if (spec.packs()) return WritePacked(row);
  if (!IsEmpty(rows_[row])) {
    RowPiece& piece = pieces_[rows_[row].first_piece];
    const Status status = WriteWindow(row, piece.steps);
    if (status.ok()) return;
    piece = {piece.steps, /*is_lost=*/true, status.message()};
  }
  Clear(row);
  if (!has_valid_) StepOf(row) = -1;
}

void RowWriter::Clear(size_t row) {
  for (size_t i = 0; i < outputs_.size(); ++i) std::memset(At(i, row, 0), 0, strides_[i].first);
}

void RowWriter::WritePacked(size_t row) {
  const RowSpec& spec = *rows_[row].spec;
  auto* const segments = reinterpret_cast<int32_t*>(At(spec.segment_ids, row, 0));
  auto* const positions = reinterpret_cast<int32_t*>(At(spec.position_ids, row, 0));
  uint64_t at = 0;
  int32_t segment = 0;
  for (size_t i = rows_[row].first_piece; i < rows_[row].end_piece; ++i) {
    RowPiece& piece = pieces_[i];
    if (const Status status = piece.is_lost ? Status() : WritePiece(row, piece.steps, at);
        !status.ok())
      piece = {piece.steps, /*is_lost=*/true, status.message()};
    if (piece.is_lost) {
      Pad(row, at, piece.steps.size);
    } else {
      std::fill_n(segments + at, piece.steps.size, ++segment);
      std::iota(positions + at, positions + at + piece.steps.size, 0);
    }
    at += piece.steps.size;
  }
  if (has_valid_ && segment == 0) return Clear(row);
  Pad(row, at, spec.length - at);
}

Status RowWriter::WritePiece(size_t row, const Piece& piece, uint64_t at) {
  const std::vector<StepFeature>& features = rows_[row].spec->features;
  const uint64_t stored =
      std::min(piece.size, rows_[row].table->counts()[piece.record] - piece.begin);
  for (size_t f = 0; f < features.size(); ++f) {
    DATAOPS_RETURN_IF_ERROR(WriteSteps(row, piece.record, f, piece.begin, stored, at));
    if (stored < piece.size) Fill(row, features[f], features[f].eos, at + stored, 1);
  }
  return {};
}

void RowWriter::Pad(size_t row, uint64_t at, uint64_t count) {
  const RowSpec& spec = *rows_[row].spec;
  for (const StepFeature& feature : spec.features) Fill(row, feature, feature.pad, at, count);
  for (const size_t output : {spec.segment_ids, spec.position_ids})
    std::memset(At(output, row, at), 0, count * sizeof(int32_t));
}

// An empty `value` is zero.
void RowWriter::Fill(size_t row, const StepFeature& feature, std::string_view value, uint64_t at,
                     uint64_t count) {
  if (feature.is_bytes) return;
  for (const size_t output : feature.outputs)
    Repeat(std::exchange(value, {}), At(output, row, at), count * strides_[output].second);
}

Status RowWriter::WriteWindow(size_t row, const Piece& piece) {
  const RowSpec& spec = *rows_[row].spec;
  for (size_t f = 0; f < spec.features.size(); ++f)
    DATAOPS_RETURN_IF_ERROR(WriteOffsets(row, piece, f));
  StepOf(row) = piece.begin;
  return {};
}

Status RowWriter::WriteOffsets(size_t row, const Piece& piece, size_t index) {
  const RowSpec& spec = *rows_[row].spec;
  const StepFeature& feature = spec.features[index];
  const std::vector<int64_t>& offsets = feature.offsets;
  const int64_t steps = rows_[row].table->counts()[piece.record];
  std::optional<int64_t> last;  // What the place before has.
  for (size_t at = 0, count; at < offsets.size(); at += count) {
    const int64_t wanted = piece.begin + offsets[at];
    const std::optional<int64_t> step = StepAt(spec, wanted, steps);
    count = 1;
    if (!step) {
      Fill(row, feature, {}, at, 1);
    } else if (step == last && !feature.is_bytes) {
      for (const size_t output : feature.outputs)
        std::memcpy(At(output, row, at), At(output, row, at - 1), strides_[output].second);
    } else {
      const size_t most =
          step == wanted ? std::min<size_t>(offsets.size() - at, steps - wanted) : 1;
      while (count < most && offsets[at + count] == offsets[at + count - 1] + 1) ++count;
      DATAOPS_RETURN_IF_ERROR(WriteSteps(row, piece.record, index, *step, count, at));
    }
    if (feature.mask) std::memset(At(*feature.mask, row, at), step == wanted, count);
    last = step ? std::optional<int64_t>(*step + count - 1) : std::nullopt;
  }
  return {};
}

Status RowWriter::WriteSteps(size_t row, size_t record, size_t index, uint64_t first,
                             uint64_t count, uint64_t at) {
  const StepFeature& feature = rows_[row].spec->features[index];
  if (feature.is_bytes) return {};
  if (feature.decoded->array()) {
    const Status status =
        rows_[row].table->Read(record, index, first, count, At(feature.outputs[0], row, at));
    return status.ok() ? Status() : WithName(*feature.decoded, status);
  }
  for (uint64_t i = 0; i < count; ++i) {
    if (const Status status = WriteFrame(row, record, index, first + i, at + i); !status.ok())
      return WithName(*feature.decoded,
                      Error(status.code(), "at step ", first + i, " ", status.message()));
  }
  return {};
}

// All frames of a row draw from one seed, and so get the same view.
Status RowWriter::WriteFrame(size_t row, size_t record, size_t index, uint64_t step, uint64_t at) {
  using decode::ImageReader;
  const StepTable& table = *rows_[row].table;
  const StepFeature& feature = rows_[row].spec->features[index];
  const decode::ImageSpec& spec = *feature.decoded->image();
  const decode::DecodedFeature& leader =
      *rows_[row].spec->features[spec.like.value_or(index)].decoded;
  std::unique_ptr<ImageReader> reader, leaders;
  DATAOPS_RETURN_IF_ERROR(ImageReader::Open(table.StringAt(record, index, step), &reader));
  if (spec.like && !ImageReader::Open(table.StringAt(record, *spec.like, step), &leaders).ok())
    return Error(Code::kInvalidArgument, "is like '", leader.name, "', which is no image there");
  const decode::Size own = reader->header().size, led = leaders ? leaders->header().size : own;
  const int64_t* const sides = &outputs_[feature.outputs[0]].shape[2 + spec.channels_first];
  const decode::Size size{sides[0], sides[1]};
  if (!spec.has_size() && !(own == size)) {
    return Error(Code::kInvalidArgument, "has no `size`, but the images of a batch differ: it has ",
                 own.height, " by ", own.width, " pixels, and the first has ", size.height, " by ",
                 size.width);
  }
  decode::ImageOutputs out = {};
  for (size_t i = 0; i < feature.outputs.size(); ++i) out[i] = At(feature.outputs[i], row, at);
  return WriteImage(spec, leader, led, rows_[row].seed, size, *reader, out);
}

std::vector<std::string_view> RowWriter::StringsOf(const Row& row, size_t index) const {
  const StepFeature& feature = row.spec->features[index];
  const std::string_view pad = has_valid_ && IsEmpty(row) ? std::string_view("") : feature.pad;
  std::vector<std::string_view> strings(feature.length * feature.width, pad);
  uint64_t at = 0;
  for (size_t i = row.first_piece; i < row.end_piece; at += pieces_[i++].steps.size) {
    if (pieces_[i].is_lost) continue;
    const Piece& piece = pieces_[i].steps;
    const int64_t steps = row.table->counts()[piece.record];
    const bool packs = row.spec->packs();
    for (uint64_t k = 0; k < (packs ? piece.size : feature.length); ++k) {
      const int64_t wanted = piece.begin + (packs ? static_cast<int64_t>(k) : feature.offsets[k]);
      const std::optional<int64_t> step = StepAt(*row.spec, wanted, steps);
      for (uint64_t v = 0; v < feature.width; ++v) {
        strings[(at + k) * feature.width + v] =
            step ? row.table->StringAt(piece.record, index, *step * feature.width + v)
                 : std::string_view(feature.eos);
      }
    }
  }
  return strings;
}

void RowWriter::AppendExample(size_t index, std::string* example) {
  const Row& row = rows_[index];
  if (IsEmpty(row)) {
    example->append(row.spec->blank_context);
  } else {
    row.table->AppendContext(pieces_[row.first_piece].steps.record, example);
  }
  for (size_t f = 0; f < row.spec->features.size(); ++f) {
    if (!row.spec->features[f].is_bytes) continue;
    const std::vector<std::string_view> strings = StringsOf(row, f);
    if (!encoder_) encoder_.emplace();
    encoder_->AddStrings(example::EncodedKey(row.spec->features[f].decoded->name), strings.data(),
                         strings.size());
    example->append(encoder_->Finish());
  }
}

}  // namespace dataops::rows
