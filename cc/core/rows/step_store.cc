#include "cc/core/rows/step_store.h"

#include <algorithm>
#include <iomanip>
#include <map>
#include <mutex>
#include <numeric>
#include <set>

#include "cc/core/base/process.h"
#include "cc/core/base/random.h"
#include "cc/core/index/gather.h"
#include "cc/core/io/memory_file.h"
#include "cc/core/rows/step_table.h"

namespace dataops::rows {
namespace {

constexpr uint64_t kCountedBytes = 12 << 20, kCountedRecords = 1 << 16;  // At once.

// The side files that could not be written, by the paths they would have had.
struct UnwrittenSteps {
  std::mutex mutex;
  std::map<std::string, FileRef> files;
  std::set<std::string> folders;
};

}  // namespace

std::string DescribeSlot(const Manifest& manifest, uint64_t slot) {
  const size_t file = manifest.FileOf(slot);
  return manifest.path(file) + ": record " + std::to_string(slot - manifest.first_slot(file));
}

std::string StepStore::NameOf(uint64_t digest) {
  return Concat(std::hex, std::setfill('0'), std::setw(16), digest, ".steps");
}

std::string StepStore::FolderOf(size_t file) const {
  IndexOptions options = catalog_.store().options();
  if (const auto& hints = options.hints; hints && hints->by_file[file])
    options.folder = hints->folders[hints->by_file[file]->folder];
  return IndexStore(catalog_.store().files(), std::move(options)).options().folder + "steps/";
}

Status StepStore::Find(const std::string& name, size_t file,
                       std::optional<StepCounts>* counts) const {
  counts->reset();
  const std::string path = FolderOf(file) + name;
  UnwrittenSteps& unwritten = Inherited<UnwrittenSteps>();
  std::unique_lock lock(unwritten.mutex);
  const auto kept = unwritten.files.find(path);
  FileRef stored = kept == unwritten.files.end() ? nullptr : kept->second;
  lock.unlock();
  Status status = stored ? Status() : catalog_.store().files()->Open(path, &stored);
  const uint64_t size =
      kStepFileHeaderBytes + catalog_.manifest().summary(file).slots * sizeof(uint32_t);
  if (status.ok() && stored->size() == size) {
    std::string bytes(size, '\0');
    if ((status = stored->ReadExactly(0, size, bytes.data())).ok()) *counts = DecodeStepFile(bytes);
  }
  // Any other failure costs only counting again.
  return status.code() == Code::kCancelled ? status : Status();
}

void StepStore::Store(const std::string& name, size_t file, const StepCounts& counts) const {
  std::vector<std::string> paths = {FolderOf(file) + name,
                                    FolderOf(file) + NameOf(DigestOf(counts))};
  if (paths[0] == paths[1]) paths.pop_back();
  const auto bytes = std::make_shared<const std::string>(EncodeStepFile(counts));
  const Status status = catalog_.store().files()->Publish(paths, *bytes);
  if (status.ok()) return;
  UnwrittenSteps& unwritten = Inherited<UnwrittenSteps>();
  std::unique_lock lock(unwritten.mutex);
  for (const std::string& path : paths)
    unwritten.files[path] = std::make_shared<MemoryFile>(path, bytes, 0);
  const bool is_first = unwritten.folders.insert(FolderOf(file)).second;
  lock.unlock();
  if (!is_first) return;
  catalog_.store().options().warn(Concat("Cannot write the counts of steps (", status.message(),
                                         "), so they stay in memory. Set index_dir to keep them."));
}

// The first few MiB of those records. A damaged one is null.
Status StepStore::GatherSome(size_t file, uint64_t begin, uint64_t end, const Cancelled& cancelled,
                             RecordBatch* batch) const {
  std::vector<uint64_t> slots(std::min(end - begin, kCountedRecords));
  std::iota(slots.begin(), slots.end(), begin);
  std::vector<Extent> extents(slots.size());
  DATAOPS_RETURN_IF_ERROR(
      catalog_.Locate(file, slots.data(), slots.size(), cancelled, extents.data()));
  const auto is_far = [&](const Extent& each) {
    return each.end - extents[0].begin > kCountedBytes;
  };
  slots.resize(std::find_if(extents.begin() + 1, extents.end(), is_far) - extents.begin());
  for (uint64_t& slot : slots) slot += catalog_.manifest().first_slot(file);

  Gathered gathered;
  DATAOPS_RETURN_IF_ERROR(Gather(catalog_, slots, cancelled, &gathered));
  for (const Loss& loss : gathered.losses) {
    if (!loss.damage_begin) return loss.error;
  }
  *batch = std::move(gathered.batch);
  return {};
}

Status StepStore::CountSteps(const RowSpec& spec, size_t file, uint64_t begin, uint64_t end,
                             const Cancelled& cancelled, StepCounts* counts) const {
  StepTable table(spec);
  while (begin < end) {
    if (cancelled()) return CancelledError();
    RecordBatch batch;
    DATAOPS_RETURN_IF_ERROR(GatherSome(file, begin, end, cancelled, &batch));
    for (const std::string_view record : batch.records) {
      table.Add(record);
      (*counts)[begin++] = table.counts()[0];
      table.Clear();
    }
  }
  return {};
}

Status StepStore::Examine(const RowSpec& spec, uint64_t slot, const Cancelled& cancelled) const {
  Gathered gathered;
  DATAOPS_RETURN_IF_ERROR(Gather(catalog_, {slot}, cancelled, &gathered));
  if (!gathered.losses.empty()) return gathered.losses[0].error;
  StepTable table(spec);
  table.Add(gathered.batch.records[0]);
  if (!IsBad(table.counts()[0])) return {};
  return Error(Code::kInvalidArgument, DescribeSlot(catalog_.manifest(), slot), ": ",
               table.problem(0));
}

}  // namespace dataops::rows
