#include "cc/core/index/gather.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

#include "cc/core/format/scanner.h"

namespace dataops {
namespace {

// Reads and checksums alternate, so that these are taken while the bytes are still in the cache.
constexpr uint64_t kRoundBytes = 256 << 10;

bool IsIntact(const char* record, uint64_t size) {
  return PayloadLength(record) == size - kFramingBytes && HeaderIsIntact(record) &&
         PayloadChecksum(record) == StoredChecksum(record);
}

// Works on the slots in ascending order; `rows_` leads back to the caller's.
class Gatherer {
 public:
  Gatherer(Catalog& catalog, const std::vector<uint64_t>& slots, const Cancelled& cancelled,
           Gathered* out)
      : catalog_(catalog),
        cancelled_(cancelled),
        out_(*out),
        rows_(slots.size()),
        slots_(slots.size()),
        extents_(slots.size()) {
    SortRows(slots);
    for (size_t i = 0; i < rows_.size(); ++i) slots_[i] = slots[rows_[i]];
  }

  Status Run() {
    out_ = {};
    out_.batch.records.resize(rows_.size());
    std::vector<Part> parts;
    uint64_t bytes = 0;
    for (size_t begin = 0; begin < rows_.size();) {
      const Part part = PartFrom(begin);
      begin = part.end;
      const Status located = catalog_.Locate(part.file, &slots_[part.begin], part.end - part.begin,
                                             cancelled_, &extents_[part.begin]);
      DATAOPS_RETURN_IF_ERROR(LoseUnlessOk(located, part));
      if (!located.ok()) continue;
      parts.push_back(part);
      for (size_t i = part.begin; i < part.end; ++i) bytes += IsReadable(i) ? Size(i) : 0;
    }
    free_ = out_.batch.blocks.emplace_back(std::make_shared<Block>(bytes))->data();
    for (const Part& part : parts) DATAOPS_RETURN_IF_ERROR(LoseUnlessOk(Read(part), part));
    std::stable_sort(out_.losses.begin(), out_.losses.end(),
                     [](const Loss& a, const Loss& b) { return a.row < b.row; });
    return {};
  }

 private:
  struct Part {
    size_t file, begin, end;
  };

  // Shuffled slots are spread evenly, so dealing them into buckets leaves little to compare.
  void SortRows(const std::vector<uint64_t>& slots) {
    std::iota(rows_.begin(), rows_.end(), 0);
    if (std::is_sorted(slots.begin(), slots.end())) return;
    int shift = 0;
    while ((catalog_.manifest().slots() >> shift) > 2 * slots.size()) ++shift;
    std::vector<size_t> next(2 * slots.size() + 2);
    for (const uint64_t slot : slots) ++next[(slot >> shift) + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    for (size_t row = 0; row < slots.size(); ++row) rows_[next[slots[row] >> shift]++] = row;
    size_t begin = 0;
    for (const size_t end : next) {
      if (end > begin + 1) {
        std::sort(rows_.begin() + begin, rows_.begin() + end,
                  [&](size_t a, size_t b) { return slots[a] < slots[b]; });
      }
      begin = end;
    }
  }

  // The slots from `begin` on that lie in one file. They are renumbered from that file's start.
  Part PartFrom(size_t begin) {
    const Manifest& manifest = catalog_.manifest();
    Part part{manifest.FileOf(slots_[begin]), begin, begin};
    const uint64_t first = manifest.first_slot(part.file);
    const uint64_t limit = manifest.first_slot(part.file + 1);
    for (; part.end < slots_.size() && slots_[part.end] < limit; ++part.end) {
      slots_[part.end] -= first;
    }
    return part;
  }

  uint64_t Size(size_t i) const { return extents_[i].end - extents_[i].begin; }
  bool IsReadable(size_t i) const {
    return !extents_[i].damaged && Size(i) - kFramingBytes <= catalog_.max_record_bytes();
  }

  Status LoseUnlessOk(const Status& status, const Part& part) {
    if (status.ok() || status.code() == Code::kCancelled) return status;
    size_t first_row = rows_.size();
    for (size_t i = part.begin; i < part.end; ++i) {
      if (!out_.batch.records[rows_[i]].data()) first_row = std::min(first_row, rows_[i]);
    }
    out_.losses.push_back({first_row, part.file, std::nullopt, status});
    return {};
  }

  Status Read(const Part& part) {
    FileRef file;
    DATAOPS_RETURN_IF_ERROR(catalog_.Open(part.file, &file));
    for (size_t i = part.begin; i < part.end;) {
      if (cancelled_()) return CancelledError();
      if (!IsReadable(i)) {
        DATAOPS_RETURN_IF_ERROR(Lose(file, part.file, i++));
        continue;
      }
      PlanReads(i, part.end);
      catalog_.ReadCached(*file, &requests_);
      for (const auto& [offset, size, out, cached] : requests_) {
        size_t read = 0;
        DATAOPS_RETURN_IF_ERROR(file->Read(offset + cached, size - cached, out + cached, &read));
        for (size_t at = 0; at < size; at += Size(i++)) {
          if (at + Size(i) > cached + read) {
            Report(*file, part.file, i, kShrank);
          } else if (IsIntact(out + at, Size(i))) {
            TerminateInPlace(out_.batch.records[rows_[i]] = Payload(out + at));
          } else {
            DATAOPS_RETURN_IF_ERROR(Lose(file, part.file, i));
          }
        }
      }
    }
    return {};
  }

  // For as many readable slots from `i` on as make one round.
  void PlanReads(size_t i, size_t end) {
    requests_.clear();
    for (const char* const first = free_; i < end && IsReadable(i); free_ += Size(i++)) {
      if (!requests_.empty() && free_ - first + Size(i) > kRoundBytes) return;
      if (requests_.empty() || extents_[i].begin != extents_[i - 1].end) {
        requests_.push_back({extents_[i].begin, 0, free_});
      }
      requests_.back().size += Size(i);
    }
  }

  // The scanner knows the causes.
  Status Lose(const FileRef& file, size_t number, size_t i) {
    const uint64_t begin = extents_[i].begin;
    Scanner scanner(file, Compression::kNone, {catalog_.max_record_bytes()}, {begin, begin + 1});
    Chunk chunk;
    while (chunk.slots() == 0 && !scanner.done()) {
      if (cancelled_()) return CancelledError();
      DATAOPS_RETURN_IF_ERROR(scanner.Next(&chunk));
    }
    if (chunk.damage && chunk.damage->is_foreign) {
      return DamageError(file->path(), Compression::kNone, 0, *chunk.damage);
    }
    if (chunk.damage) {
      Report(*file, number, i, chunk.damage->cause);
      return {};
    }
    return Error(Code::kFailedPrecondition, file->path(), ": the file has changed since it was ",
                 "indexed: record ", slots_[i], " at byte ", begin, " is another one now. If it ",
                 "kept its size, delete its index.");
  }

  void Report(const File& file, size_t number, size_t i, const std::string& cause) {
    const Damage damage{extents_[i].begin, extents_[i].end, cause};
    out_.losses.push_back({rows_[i], number, damage.begin,
                           DamageError(file.path(), Compression::kNone, slots_[i], damage)});
  }

  Catalog& catalog_;
  const Cancelled& cancelled_;
  Gathered& out_;
  std::vector<size_t> rows_;
  std::vector<uint64_t> slots_;
  std::vector<Extent> extents_;
  std::vector<ReadRequest> requests_;
  char* free_ = nullptr;  // In the batch's block.
};

}  // namespace

Status Gather(Catalog& catalog, const std::vector<uint64_t>& slots, const Cancelled& cancelled,
              Gathered* gathered) {
  return Gatherer(catalog, slots, cancelled, gathered).Run();
}

}  // namespace dataops
