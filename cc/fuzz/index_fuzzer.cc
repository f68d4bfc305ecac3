// Reads data through an index that the input has changed and then given valid checksums.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>
#include <cstring>
#include <iomanip>
#include <numeric>

#include "cc/core/base/random.h"
#include "cc/core/index/gather.h"
#include "cc/tests/fake_files.h"

namespace dataops {
namespace {

// Follows docs/index-format.md, with the offsets of the original.
void FixChecksums(const std::string& original, std::string& index) {
  constexpr size_t kHeader = 84, kVersionAt = 8, kHashAt = 40, kSlotsAt = 56;
  const auto fix = [&](size_t begin, size_t end, uint32_t seed) {
    const uint32_t crc = ExtendCrc32c(seed, &index[begin], end - begin - 4);
    std::memcpy(&index[end - 4], &crc, 4);
  };
  fix(0, kHeader, 0);
  const uint64_t hash = Load<uint64_t>(&index[kHashAt]);
  const size_t pages = (Load<uint64_t>(&original[kSlotsAt]) + 255) / 256;
  const size_t table = index.size() - 8 * pages - 4;
  for (size_t page = 0, begin = kHeader; page < pages; ++page) {
    const size_t end = Load<uint64_t>(&original[table + 8 * page]);
    fix(std::exchange(begin, end), end, HashPair(hash, page));
  }
  fix(table, index.size(), HashPair(hash, pages));
  if (original[kVersionAt] == 1) return;
  const size_t entries = Load<uint64_t>(&original[table - 12]) * RestartPoint::kStoredBytes;
  fix(table - 12 - entries, table, HashPair(hash, pages + 1));
}

void Fuzz(FuzzedDataProvider input) {
  std::vector<std::string> records(input.ConsumeIntegralInRange(0, 600));
  const size_t variety = input.ConsumeIntegralInRange(1, 9);
  for (size_t i = 0; i < records.size(); ++i) records[i].assign(i % variety, 'r');
  const auto files = std::make_shared<FakeFiles>();
  const auto compression = static_cast<Compression>(
      input.ConsumeIntegralInRange(0, static_cast<int>(Compression::kLast)));
  const std::string stream = Framed(records);
  const size_t member_bytes = input.ConsumeIntegralInRange(500, 5000);
  IndexWriter writer;
  std::string file;
  for (size_t at = 0; at < stream.size(); at += member_bytes) {
    // So that a point is kept however close it is.
    if (at > 0) writer.AddPoint({at, file.size(), /*starts_member=*/true, /*follows_fault=*/true});
    file += Compressed(compression, stream.substr(at, member_bytes));
  }
  files->Put("data", file);
  FileRef data;
  Fingerprint fingerprint;
  if (!files->Open("data", &data).ok() ||
      !TakeFingerprint(*data, data->size(), &fingerprint).ok()) {
    std::abort();
  }
  uint64_t end = 0;
  for (const std::string& record : records) writer.Add(end += record.size() + kFramingBytes, false);
  const std::string original = std::move(writer).Finish(fingerprint, compression, 0);

  std::string index = original;
  const bool loads_at_once = input.ConsumeBool();
  const bool is_fixed = input.ConsumeBool();
  while (input.remaining_bytes() > 0) {
    const size_t at = input.ConsumeIntegralInRange<size_t>(0, index.size() - 1);
    index[at] = input.ConsumeIntegral<char>();
  }
  if (is_fixed) FixChecksums(original, index);
  const std::string path =
      Concat("indexes/by-stamp/", fingerprint.size, "-", std::hex, std::setfill('0'), std::setw(16),
             data->metadata_hash(), ".index");
  files->Put(path, index);

  std::shared_ptr<const Index> loaded;
  const auto open = [&](FileRef* file) { return files->Open(path, file); };
  FileRef stored;
  if (!open(&stored).ok() || !Index::Load(*stored, open, &loaded).ok()) return;
  if (loads_at_once && !loaded->LoadPages(*stored).ok()) return;
  const FileSummary& summary = loaded->header().summary;
  std::vector<uint64_t> slots(summary.slots);
  std::iota(slots.rbegin(), slots.rend(), 0);
  std::vector<Extent> extents(slots.size());
  static_cast<void>(loaded->Locate(slots.data(), slots.size(), extents.data()));

  const auto manifest = std::make_shared<Manifest>();
  const FileSummary::Row row = summary.ToRow();
  if (!Manifest::Create({"data"}, row.data(), row.size(), manifest.get()).ok()) std::abort();
  IndexOptions options;
  options.folder = "indexes";
  Catalog catalog(files, manifest, options);
  Gathered gathered;
  if (!Gather(catalog, slots, NeverCancelled, &gathered).ok()) std::abort();
  // A forged index can point at the wrong record, but cannot invent one or lose one silently.
  for (const std::string_view record : gathered.batch.records) {
    const bool lost = record.data() == nullptr;
    if (lost ? gathered.losses.empty() : record != std::string(record.size(), 'r')) std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Fuzz({data, size});
  return 0;
}

}  // namespace dataops
