// What a RecordReader puts into a checkpoint. Released layouts must stay readable.
#include <utility>

#include "cc/core/reader/record_reader.h"

namespace dataops {
namespace {

enum SourceKind : uint64_t { kAbsent = 0, kNameError = 1, kUnread = 2, kBegun = 3 };

Status Mismatch(const char* what) {
  return Error(Code::kFailedPrecondition, "the checkpoint was saved with ", what);
}

uint64_t DigestOf(const FileList& list) { return list.manifest ? list.manifest->digest() : 0; }

}  // namespace

Status RecordReader::Save(FieldWriter* fields) {
  is_being_saved_ = true;
  fields->Number(options_.cycle_length);
  fields->Number(options_.list->paths.size());
  fields->Number(DigestOf(*options_.list));
  fields->Number(names_ended_);
  fields->Number(cycle_index_);
  fields->Number(cycle_.size());
  fields->Number(upcoming_.size());
  for (const SourceRef& source : cycle_) DATAOPS_RETURN_IF_ERROR(SaveSource(source.get(), fields));
  for (const SourceRef& next : upcoming_) DATAOPS_RETURN_IF_ERROR(SaveSource(next.get(), fields));
  return {};
}

Status RecordReader::SaveSource(Source* source, FieldWriter* fields) {
  if (source == nullptr) {
    fields->Number(kAbsent);
    return {};
  }
  if (!source->error.ok()) {
    fields->Number(kNameError);
    fields->Number(static_cast<uint64_t>(source->error.code()));
    fields->Text(source->error.message());
    return {};
  }
  fields->Number(source->slots == 0 ? kUnread : kBegun);
  fields->Number(source->name.number);
  fields->Text(source->name.path);
  if (source->slots == 0) return {};

  std::optional<Fingerprint>& fingerprint = *source->fingerprint;
  if (!fingerprint) {
    Fingerprint taken;
    DATAOPS_RETURN_IF_ERROR(TakeFingerprint(*source->file, source->file->size(), &taken));
    fingerprint = taken;
  }
  const Chunk& chunk = source->chunk;
  uint64_t offset = chunk.damage ? chunk.damage->begin : chunk.end;
  if (source->taken < chunk.records.size()) {
    offset = chunk.begin + (chunk.records[source->taken].data() - chunk.records.front().data());
  }
  fields->Number(source->slots);
  fields->Number(offset);
  fields->Number(fingerprint->size);
  fields->Number(fingerprint->hash);
  return {};
}

Status RecordReader::Restore(FieldReader* fields) {
  const uint64_t cycle_length = fields->Number(), files = fields->Number();
  const uint64_t digest = fields->Number(), own_digest = DigestOf(*options_.list);
  const bool names_ended = fields->Number();
  const uint64_t cycle_index = fields->Number(), cycle_size = fields->Number(),
                 upcoming = fields->Number();
  if (!fields->Expect(cycle_index <= cycle_size && cycle_size <= cycle_length)) return {};
  if (cycle_length != options_.cycle_length) return Mismatch("another num_parallel_reads");
  if (files != options_.list->paths.size()) return Mismatch("another number of files");
  if (digest != 0 && own_digest != 0 && digest != own_digest) {
    return Mismatch("other files, or the files have changed since");
  }
  for (uint64_t i = 0; fields->ok() && (i < cycle_size || i - cycle_size < upcoming); ++i) {
    SourceRef source;
    DATAOPS_RETURN_IF_ERROR(RestoreSource(fields, &source));
    if (!fields->Expect(i < cycle_size ? !source || source->stream : source != nullptr)) break;
    sources_ += source != nullptr;
    i < cycle_size ? cycle_.push_back(std::move(source)) : upcoming_.push_back(std::move(source));
  }
  if (!fields->ok()) return {};
  names_ended_ = names_ended;
  cycle_index_ = cycle_index;
  return {};
}

Status RecordReader::RestoreSource(FieldReader* fields, SourceRef* restored) {
  constexpr uint64_t kLastCode = 16;
  const uint64_t kind = fields->Number();
  if (kind == kAbsent || !fields->Expect(kind <= kBegun)) return {};
  Source& source = *(*restored = std::make_unique<Source>());
  const uint64_t number = fields->Number();
  const std::string text(fields->Text());
  if (kind == kNameError) {
    if (fields->Expect(number > 0 && number <= kLastCode)) {
      source.error = Status(static_cast<Code>(number), text);
    }
    return {};
  }
  const size_t listed = options_.list->paths.size();
  const bool by_name = listed == 0 && !options_.list->manifest;
  if (!fields->Expect(number < listed || (number == FileName::kUnlisted && by_name))) return {};
  source.name = {number, text};
  if (kind == kUnread) {
    Open(source, std::nullopt);
    return {};
  }

  source.slots = fields->Number();
  source.chunk.end = fields->Number();
  source.is_intact = false;
  *source.fingerprint = Fingerprint{fields->Number(), fields->Number()};
  if (!fields->Expect(source.chunk.end < kImpossibleLength)) return {};
  FileRef file;
  Compression compression = Compression::kNone;
  DATAOPS_RETURN_IF_ERROR(files_->Open(PathOf(source), &file));
  DATAOPS_RETURN_IF_ERROR(
      CheckFingerprint(*file, **source.fingerprint, Growth::kAllowed, "the checkpoint was saved"));
  std::string head(std::min(kHeadBytes, file->size()), '\0');
  DATAOPS_RETURN_IF_ERROR(file->ReadExactly(0, head.size(), head.data()));
  DATAOPS_RETURN_IF_ERROR(
      DetectCompression(file->path(), head, options_.compression, &compression));
  // Offsets after damage in a compressed file can be reached only through that damage.
  const bool replays = compression != Compression::kNone;
  source.to_replay = replays ? source.slots : 0;
  source.may_seek = replays;
  Open(source, replays ? std::nullopt : std::optional(source.chunk.end));
  return {};
}

}  // namespace dataops
