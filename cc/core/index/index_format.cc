#include "cc/core/index/index_format.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/bytes.h"
#include "cc/core/base/crc32c.h"
#include "cc/core/base/random.h"
#include "cc/core/format/framing.h"

namespace dataops {
namespace {

constexpr std::string_view kMagic = "DATAOPSI";
// A plain file has no use for version 2, and earlier releases can share its index.
constexpr uint64_t kFirstVersion = 1, kVersionWithPoints = 2;
constexpr size_t kCrcBytes = 4;
constexpr size_t kIndexHeaderBytes = 80 + kCrcBytes;
constexpr size_t kPageSlots = IndexWriter::kPageSlots;
constexpr size_t kPageHeadBytes = 17;  // The first offset, the step and the width.
constexpr size_t kWidestEntry = 7;
constexpr size_t kLongestPage = kPageHeadBytes + kPageSlots * kWidestEntry + kCrcBytes;
constexpr uint64_t kPieceSlots = Index::kPiecePages * kPageSlots;

uint64_t PageCount(uint64_t slots) { return (slots + kPageSlots - 1) / kPageSlots; }

// Seeds a page's CRC, so that the page is valid only at its own position in its own index. The
// table counts as the page after the last, and the restart points as the one after that.
uint32_t Seed(const Fingerprint& fingerprint, uint64_t page) {
  return static_cast<uint32_t>(HashPair(fingerprint.hash, page));
}

uint32_t PageCrc(const Fingerprint& fingerprint, uint64_t page, const char* bytes, size_t size) {
  return ExtendCrc32c(Seed(fingerprint, page), bytes, size);
}

// Loads the eight bytes that end with the entry, all of which lie in the page.
uint64_t Entry(const char* page, size_t width, size_t row) {
  if (width == 0) return 0;
  return Load<uint64_t>(page + kPageHeadBytes + (row + 1) * width - 8) >> (64 - 8 * width);
}

Extent Decode(uint64_t slot, const char* page) {
  const size_t row = slot % kPageSlots, width = Load<uint8_t>(page + kPageHeadBytes - 1);
  const uint64_t step = Load<uint64_t>(page + 8);
  const uint64_t base = Load<uint64_t>(page) + row * step;
  const uint64_t entry = Entry(page, width, row);
  return {base + (row == 0 ? 0 : Entry(page, width, row - 1) / 2), base + step + entry / 2,
          entry % 2 == 1};
}

}  // namespace

FileSummary::Row FileSummary::ToRow() const {
  return {static_cast<int64_t>(fingerprint.size), static_cast<int64_t>(fingerprint.hash),
          static_cast<int64_t>(compression),      static_cast<int64_t>(slots),
          static_cast<int64_t>(damaged),          static_cast<int64_t>(stream_bytes)};
}

Status FileSummary::FromRow(const int64_t* row, FileSummary* summary) {
  const auto field = [row](int i) { return static_cast<uint64_t>(row[i]); };
  const uint64_t size = field(0), kind = field(2), slots = field(3), damaged = field(4);
  const uint64_t stream_bytes = field(5);
  if (size >= kImpossibleLength || kind > static_cast<uint64_t>(Compression::kLast) ||
      slots >= kImpossibleLength || damaged > slots || stream_bytes >= kImpossibleLength ||
      (slots - damaged) * kFramingBytes > stream_bytes || damaged > size ||
      (kind == 0 && stream_bytes != size)) {
    return Status(Code::kInvalidArgument, "the manifest describes a file that cannot exist");
  }
  *summary = {{size, field(1)}, static_cast<Compression>(kind), slots, damaged, stream_bytes};
  return {};
}

Status ReadIndexHeader(const File& index, IndexHeader* header) {
  char bytes[kIndexHeaderBytes];
  DATAOPS_RETURN_IF_ERROR(index.ReadExactly(0, sizeof bytes, bytes));
  const size_t checked = sizeof bytes - kCrcBytes;
  FieldReader fields({bytes + kMagic.size(), checked - kMagic.size()});
  const uint64_t version = fields.Number();
  header->has_points = version == kVersionWithPoints;
  if (std::string_view(bytes, kMagic.size()) != kMagic ||
      (version != kFirstVersion && !header->has_points) ||
      Crc32c(bytes, checked) != Load<uint32_t>(bytes + checked) ||
      fields.Number() != index.size()) {
    return InvalidIndex();
  }
  header->scan_hash = fields.Number();
  FileSummary::Row row;
  for (int64_t& field : row) field = fields.Number();
  return FileSummary::FromRow(row.data(), &header->summary).ok() ? Status() : InvalidIndex();
}

IndexWriter::IndexWriter() : bytes_(kIndexHeaderBytes, '\0') {}

void IndexWriter::EndPage() {
  const uint64_t first = summary_.stream_bytes;
  uint64_t step = ends_[0] / 2 - first;
  for (size_t i = 1; i < filled_; ++i) step = std::min(step, ends_[i] / 2 - ends_[i - 1] / 2);
  summary_.stream_bytes = ends_[filled_ - 1] / 2;
  uint64_t all_bits = 0;
  for (size_t i = 0; i < filled_; ++i) {
    summary_.damaged += ends_[i] % 2;
    all_bits |= ends_[i] -= 2 * (first + (i + 1) * step);
  }
  const size_t width = all_bits == 0 ? 0 : (71 - __builtin_clzll(all_bits)) / 8;
  char entries[kPageSlots * sizeof(uint64_t)];
  for (size_t i = 0; i < filled_; ++i) std::memcpy(entries + i * width, &ends_[i], 8);

  Append(&bytes_, first);
  Append(&bytes_, step);
  Append<uint8_t>(&bytes_, width);
  bytes_.append(entries, filled_ * width);
  bytes_.append(kCrcBytes, '\0');  // It depends on the fingerprint, which comes last.
  Append<uint64_t>(&table_, bytes_.size());
  summary_.slots += std::exchange(filled_, 0);
}

void IndexWriter::AddPoint(RestartPoint point) {
  const uint64_t previous = points_.empty() ? 0 : points_.back().file_offset;
  if (point.follows_fault || point.file_offset >= previous + point.least_distance())
    points_.push_back(std::move(point));
}

// All pages must have been ended.
void IndexWriter::AppendPoints() {
  const auto begin_of = [&](uint64_t slot) {
    const uint64_t page = slot / kPageSlots;
    const uint64_t offset = page == 0 ? kIndexHeaderBytes : Load<uint64_t>(&table_[(page - 1) * 8]);
    return Decode(slot, &bytes_[offset]).begin;
  };
  std::vector<uint64_t> first_slots;
  uint64_t low = 0;
  for (const RestartPoint& point : points_) {
    for (uint64_t high = summary_.slots; low < high;) {
      const uint64_t middle = low + (high - low) / 2;
      begin_of(middle) < point.stream_offset ? low = middle + 1 : high = middle;
    }
    if (low == summary_.slots) break;
    first_slots.push_back(low);
  }
  points_.resize(first_slots.size());
  PointTable::Write(points_, first_slots, Seed(summary_.fingerprint, PageCount(summary_.slots) + 1),
                    &bytes_);
}

std::string IndexWriter::Finish(const Fingerprint& fingerprint, Compression compression,
                                uint64_t scan_hash) && {
  if (filled_ > 0) EndPage();
  summary_.fingerprint = fingerprint;
  summary_.compression = compression;
  for (uint64_t page = 0, begin = kIndexHeaderBytes; page < PageCount(summary_.slots); ++page) {
    const uint64_t end = Load<uint64_t>(&table_[page * sizeof end]) - kCrcBytes;
    const uint32_t crc = PageCrc(fingerprint, page, &bytes_[begin], end - begin);
    std::memcpy(&bytes_[end], &crc, kCrcBytes);
    begin = end + kCrcBytes;
  }
  const bool has_points = compression != Compression::kNone;
  if (has_points) AppendPoints();
  bytes_ += table_;
  Append(&bytes_,
         PageCrc(summary_.fingerprint, PageCount(summary_.slots), table_.data(), table_.size()));
  std::string header(kMagic);
  Append(&header, has_points ? kVersionWithPoints : kFirstVersion);
  Append<uint64_t>(&header, bytes_.size());
  Append<uint64_t>(&header, summary_.damaged > 0 ? scan_hash : 0);
  for (const int64_t field : summary_.ToRow()) Append(&header, field);
  Append(&header, Crc32c(header.data(), header.size()));
  return std::move(bytes_.replace(0, header.size(), header));
}

Status Index::Load(const File& stored, Opener reopen, std::shared_ptr<const Index>* loaded) {
  auto index = std::make_shared<Index>();
  index->open_ = std::move(reopen);
  index->checked_hash_ = index->metadata_hash_ = stored.metadata_hash();
  index->stored_bytes_ = stored.size();
  index->is_remote_ = stored.info().expected_latency > LatencyEstimator::Duration();
  DATAOPS_RETURN_IF_ERROR(ReadIndexHeader(stored, &index->header_));
  const FileSummary& summary = index->header_.summary;
  const uint64_t pages = PageCount(summary.slots), table_bytes = pages * sizeof(uint64_t);
  if (kIndexHeaderBytes + table_bytes + kCrcBytes > stored.size()) return InvalidIndex();

  const uint64_t table_begin = stored.size() - table_bytes - kCrcBytes;
  std::string table(table_bytes + kCrcBytes, '\0');
  DATAOPS_RETURN_IF_ERROR(stored.ReadExactly(table_begin, table.size(), table.data()));
  if (PageCrc(summary.fingerprint, pages, table.data(), table_bytes) !=
      dataops::Load<uint32_t>(&table[table_bytes])) {
    return InvalidIndex();
  }
  std::vector<uint64_t>& offsets = index->page_offsets_ = {kIndexHeaderBytes};
  offsets.reserve(pages + 1);
  for (uint64_t page = 0; page < pages; ++page) {
    offsets.push_back(dataops::Load<uint64_t>(&table[page * sizeof(uint64_t)]));
    const uint64_t size = offsets[page + 1] - offsets[page];
    if (size < kPageHeadBytes + kCrcBytes || size > kLongestPage) return InvalidIndex();
  }
  const uint64_t pages_end = offsets.back();
  if (index->header_.has_points) {
    DATAOPS_RETURN_IF_ERROR(
        index->points_.Load(stored, pages_end, table_begin, Seed(summary.fingerprint, pages + 1)));
  } else if (pages_end != table_begin) {
    return InvalidIndex();
  }

  index->pieces_.resize((pages + kPiecePages - 1) / kPiecePages);
  index->table_bytes_ = table_bytes + index->pieces_.size() * sizeof(Piece) +
                        index->points_.entries().size() * sizeof(PointTable::Entry);
  PieceCache::OfProcess().CountTables(index->table_bytes_);
  *loaded = std::move(index);
  return {};
}

Index::~Index() {
  PieceCache& cache = PieceCache::OfProcess();
  cache.CountTables(-static_cast<int64_t>(table_bytes_));
  for (const Piece& piece : pieces_) {
    if (const IndexPieceRef loaded = piece.loaded.lock()) cache.Forget(loaded);
  }
}

size_t Index::SlotsIn(uint64_t page) const {
  return std::min<uint64_t>(kPageSlots, header_.summary.slots - page * kPageSlots);
}

Status Index::CheckPage(uint64_t page, const char* bytes) const {
  const size_t checked = page_offsets_[page + 1] - page_offsets_[page] - kCrcBytes;
  const size_t width = dataops::Load<uint8_t>(bytes + kPageHeadBytes - 1);
  const bool valid = width <= kWidestEntry && checked == kPageHeadBytes + SlotsIn(page) * width &&
                     PageCrc(header_.summary.fingerprint, page, bytes, checked) ==
                         dataops::Load<uint32_t>(bytes + checked);
  return valid ? Status() : InvalidIndex();
}

// Another builder may have stored the same index again, which is as good.
Status Index::Reopen(FileRef* file) const {
  DATAOPS_RETURN_IF_ERROR(open_(file));
  if ((*file)->metadata_hash() == checked_hash_) return {};
  IndexHeader found;
  DATAOPS_RETURN_IF_ERROR(ReadIndexHeader(**file, &found));
  if ((*file)->size() != stored_bytes_ || found.summary.ToRow() != header_.summary.ToRow())
    return InvalidIndex();
  checked_hash_ = (*file)->metadata_hash();
  return {};
}

uint64_t Index::OffsetOf(uint64_t piece) const {
  return page_offsets_[std::min<uint64_t>(piece * kPiecePages, page_offsets_.size() - 1)];
}

IndexPieceRef Index::InMemory(uint64_t piece) const {
  const std::lock_guard lock(mutex_);
  return pieces_[piece].loaded.lock();
}

// With indexes far beyond the budget, a global shuffle would read a whole piece for each record.
// So it reads single pages, and only now and then a piece, which lets the cache follow its use.
bool Index::IsWorthLoading(uint64_t piece, size_t wanted_slots) const {
  constexpr uint32_t kMissesForEachLoad = 256;
  return is_remote_ || wanted_slots >= kPiecePages / 4 ||
         PieceCache::OfProcess().HasRoomFor(OffsetOf(piece + 1) - OffsetOf(piece)) ||
         ++sparse_misses_ % kMissesForEachLoad == 0;
}

Status Index::ReadPieces(const File& stored, uint64_t begin, uint64_t end,
                         std::string* bytes) const {
  const uint64_t offset = OffsetOf(begin);
  bytes->resize(OffsetOf(end) - offset);
  DATAOPS_RETURN_IF_ERROR(stored.ReadExactly(offset, bytes->size(), bytes->data()));
  for (uint64_t page = begin * kPiecePages; page_offsets_[page] < OffsetOf(end); ++page)
    DATAOPS_RETURN_IF_ERROR(CheckPage(page, &(*bytes)[page_offsets_[page] - offset]));
  return {};
}

Status Index::LoadPieces(const File& stored, uint64_t begin, uint64_t end,
                         std::vector<IndexPieceRef>* loaded) const {
  std::string bytes;
  DATAOPS_RETURN_IF_ERROR(ReadPieces(stored, begin, end, &bytes));
  for (uint64_t piece = begin; piece < end; ++piece) {
    const auto made = std::make_shared<IndexPiece>();
    made->bytes.assign(bytes, OffsetOf(piece) - OffsetOf(begin),
                       OffsetOf(piece + 1) - OffsetOf(piece));
    std::unique_lock lock(mutex_);
    IndexPieceRef kept = pieces_[piece].loaded.lock();  // Another thread may have been faster.
    if (!kept) pieces_[piece].loaded = kept = made;
    lock.unlock();
    PieceCache::OfProcess().Keep(loaded->emplace_back(std::move(kept)), is_remote_);
  }
  return {};
}

Status Index::LoadPages(const File& stored) const {
  std::vector<IndexPieceRef> loaded;
  return LoadPieces(stored, 0, pieces_.size(), &loaded);
}

Status Index::CheckPages(const File& stored) const {
  constexpr uint64_t kPiecesAtOnce = 64;
  std::string bytes;
  for (uint64_t piece = 0; piece < pieces_.size(); piece += kPiecesAtOnce)
    DATAOPS_RETURN_IF_ERROR(ReadPieces(stored, piece, piece + kPiecesAtOnce, &bytes));
  return {};
}

void Index::Prefetch(const uint64_t* slots, size_t count, std::vector<OperationRef>* loads) const {
  // Pieces that are this near share a request, which costs more than those between them.
  constexpr uint64_t kWidestGap = 2, kMostPieces = 32;
  struct PieceLoad : Operation {
    uint64_t begin = 0, end = 0;
    std::vector<IndexPieceRef> pieces;
  };
  std::vector<std::shared_ptr<PieceLoad>> made;
  std::unique_lock lock(mutex_);
  for (size_t i = 0; i < count; ++i) {
    const uint64_t piece = slots[i] / kPieceSlots;
    if (i > 0 && piece == slots[i - 1] / kPieceSlots) continue;
    // Even one that is over is not repeated: after a failure that would never end.
    if (OperationRef load = pieces_[piece].loading.lock()) {
      loads->push_back(std::move(load));
      continue;
    }
    if (const IndexPieceRef loaded = pieces_[piece].loaded.lock()) {
      PieceCache::OfProcess().NoteUse(*loaded);
      continue;
    }
    if (made.empty() || piece - made.back()->end > kWidestGap ||
        piece - made.back()->begin >= kMostPieces) {
      made.push_back(std::make_shared<PieceLoad>());
      made.back()->begin = made.back()->end = piece;
      loads->push_back(made.back());
    }
    while (made.back()->end <= piece) pieces_[made.back()->end++].loading = made.back();
  }
  lock.unlock();
  for (const std::shared_ptr<PieceLoad>& load : made) {
    RunAsync(load, [index = shared_from_this(), &load = *load]() -> Status {
      FileRef file;
      DATAOPS_RETURN_IF_ERROR(index->Reopen(&file));
      return index->LoadPieces(*file, load.begin, load.end, &load.pieces);
    });
  }
}

Status Index::Locate(const uint64_t* slots, size_t count, Extent* extents) const {
  FileRef file;
  for (size_t begin = 0, end = 0; begin < count; begin = end) {
    while (end < count && slots[end] / kPieceSlots == slots[begin] / kPieceSlots) ++end;
    DATAOPS_RETURN_IF_ERROR(LocateInPiece(slots + begin, end - begin, &file, extents + begin));
  }
  return {};
}

// `file` is null until the stored index has had to be opened.
Status Index::LocateInPiece(const uint64_t* slots, size_t count, FileRef* file,
                            Extent* extents) const {
  const uint64_t piece = slots[0] / kPieceSlots, piece_offset = OffsetOf(piece);
  IndexPieceRef loaded = InMemory(piece);
  if (!loaded && !*file) DATAOPS_RETURN_IF_ERROR(Reopen(file));
  if (loaded) {
    PieceCache::OfProcess().NoteUse(*loaded);
  } else if (IsWorthLoading(piece, count)) {
    std::vector<IndexPieceRef> one;
    DATAOPS_RETURN_IF_ERROR(LoadPieces(**file, piece, piece + 1, &one));
    loaded = one[0];
  }
  char buffer[kLongestPage];
  for (size_t i = 0; i < count; ++i) {
    const uint64_t page = slots[i] / kPageSlots, offset = page_offsets_[page];
    if (!loaded && (i == 0 || page != slots[i - 1] / kPageSlots)) {
      DATAOPS_RETURN_IF_ERROR(
          (*file)->ReadExactly(offset, page_offsets_[page + 1] - offset, buffer));
      DATAOPS_RETURN_IF_ERROR(CheckPage(page, buffer));
    }
    const Extent extent = extents[i] =
        Decode(slots[i], loaded ? &loaded->bytes[offset - piece_offset] : buffer);
    if (extent.begin > extent.end || extent.end > header_.summary.stream_bytes ||
        (!extent.damaged && extent.end - extent.begin < kFramingBytes)) {
      return InvalidIndex();
    }
  }
  return {};
}

RestartPoint Index::PointAfter(uint64_t stream_offset) const {
  const PointTable::Entry& before = points_.AtOrBefore(stream_offset);
  if (&before != &points_.entries().back()) return (&before)[1].point;
  return {header_.summary.stream_bytes, header_.summary.fingerprint.size};
}

Status Index::ReadPoint(const PointTable::Entry& entry, RestartPoint* point) const {
  *point = entry.point;
  if (entry.window_bytes == 0) return {};
  FileRef file;
  DATAOPS_RETURN_IF_ERROR(open_(&file));
  return PointTable::ReadPoint(*file, entry, point);
}

Status Index::CheckWindows() const {
  RestartPoint point;
  for (const PointTable::Entry& entry : points_.entries())
    DATAOPS_RETURN_IF_ERROR(ReadPoint(entry, &point));
  return {};
}

}  // namespace dataops
