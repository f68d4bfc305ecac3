// Files in memory, whose reads can be short or fail, and ways to fill and scan them.
#ifndef CC_TESTS_FAKE_FILES_H_
#define CC_TESTS_FAKE_FILES_H_

#include <snappy.h>
#include <zlib.h>
#include <zstd.h>

#include <atomic>
#include <limits>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "cc/core/format/read_ahead.h"
#include "cc/core/io/memory_file.h"

namespace dataops {

struct Faults {
  size_t longest_read = std::numeric_limits<size_t>::max();
  uint64_t bad_byte = std::numeric_limits<uint64_t>::max();   // A read that reaches it fails.
  uint64_t shrunk_to = std::numeric_limits<uint64_t>::max();  // After it was opened.
};

class FakeFile final : public MemoryFile {
 public:
  FakeFile(const std::string& path, std::string bytes, uint64_t metadata_hash, const Faults& faults)
      : MemoryFile(path, std::make_shared<std::string>(std::move(bytes)), metadata_hash),
        faults_(faults) {}

 private:
  Status ReadSome(uint64_t offset, size_t size, char* out, size_t* read) const override {
    size = std::min(
        {size, faults_.longest_read, faults_.shrunk_to - std::min(faults_.shrunk_to, offset)});
    if (faults_.bad_byte >= offset && faults_.bad_byte - offset < size) {
      return Status(Code::kUnknown, "injected failure");
    }
    return MemoryFile::ReadSome(offset, size, out, read);
  }

  const Faults faults_;
};

class FakeFiles final : public FileSystem {
 public:
  void Put(const std::string& path, std::string bytes, const Faults& faults = {}) const {
    const std::lock_guard lock(mutex_);
    files_[path] = std::make_shared<FakeFile>(path, std::move(bytes), ++writes_, faults);
  }

  Status Open(const std::string& path, FileRef* file) const override {
    const std::lock_guard lock(mutex_);
    const auto found = files_.find(path);
    if (found == files_.end()) return Error(Code::kNotFound, path, ": no such file");
    *file = found->second;
    return {};
  }

  Status Publish(const std::vector<std::string>& paths, std::string_view bytes) const override {
    for (const std::string& path : paths) Put(path, std::string(bytes));
    return {};
  }

 private:
  mutable std::mutex mutex_;
  mutable std::map<std::string, FileRef> files_;
  mutable uint64_t writes_ = 0;
};

inline std::string Framed(const std::vector<std::string>& records) {
  std::string bytes;
  for (const std::string& record : records) AppendRecord(record, &bytes);
  return bytes;
}

inline std::string BigEndian(uint32_t number) {
  std::string bytes;
  Append(&bytes, __builtin_bswap32(number));
  return bytes;
}

inline std::string ZstdFrame(const std::string& bytes) {
  ZSTD_CCtx* const context = ZSTD_createCCtx();
  ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
  std::string out(ZSTD_compressBound(bytes.size()), '\0');
  out.resize(ZSTD_compress2(context, out.data(), out.size(), bytes.data(), bytes.size()));
  ZSTD_freeCCtx(context);
  return out;
}

inline std::string SnappyBlocks(std::string_view bytes, size_t block_bytes) {
  std::string out, block;
  for (size_t at = 0; at < bytes.size(); at += block_bytes) {
    snappy::Compress(&bytes[at], std::min(block_bytes, bytes.size() - at), &block);
    out += BigEndian(block.size()) + block;
  }
  return out;
}

// One member, or `bytes` itself for kNone. Long Snappy data takes several blocks.
inline std::string Compressed(Compression compression, std::string bytes, int level = 6) {
  if (compression == Compression::kNone) return bytes;
  if (compression == Compression::kZstd) return ZstdFrame(bytes);
  if (compression == Compression::kSnappy) return SnappyBlocks(bytes, 256 << 10);
  if (compression == Compression::kHadoopSnappy)
    return BigEndian(bytes.size()) + SnappyBlocks(bytes, 200 << 10);
  z_stream stream = {};
  deflateInit2(&stream, level, Z_DEFLATED, compression == Compression::kGzip ? 31 : 15, 8, 0);
  std::string out(deflateBound(&stream, bytes.size()) + 32, '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = out.size();
  deflate(&stream, Z_FINISH);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

struct Scanned {
  std::vector<std::string> records;
  std::vector<Damage> damage;
  std::vector<uint64_t> slot_ends;
  bool contiguous = true;  // Whether each chunk began where the last one ended.
  Status error;
};

inline Scanned ScanAll(const std::string& bytes, const ReadOptions& options,
                       const Faults& faults = {}, const ScanSplitsRef& splits = nullptr) {
  const auto files = std::make_shared<FakeFiles>();
  files->Put("data", bytes, faults);
  ReadAhead reader(files, options);
  const ReadAhead::StreamRef stream =
      reader.Add({"data", {}, nullptr, false, [splits](const File&) { return splits; }});
  Scanned scanned;
  for (uint64_t position = 0;;) {
    Chunk chunk;
    scanned.error = reader.Next(*stream, NeverCancelled, &chunk);
    if (chunk.slots() == 0) return scanned;
    scanned.contiguous &= chunk.begin == position;
    for (const std::string_view record : chunk.records) {
      scanned.records.emplace_back(record);
      scanned.slot_ends.push_back(position += record.size() + kFramingBytes);
    }
    if (chunk.damage) {
      scanned.contiguous &= chunk.damage->begin == position && chunk.damage->end >= position;
      scanned.damage.push_back(*chunk.damage);
      scanned.slot_ends.push_back(position = chunk.damage->end);
    }
    scanned.contiguous &= chunk.end == position;
  }
}

inline ReadOptions Reading(size_t block_bytes, size_t threads = 0) {
  ReadOptions options;
  options.scan.block_bytes = block_bytes;
  options.threads = threads;
  return options;
}

}  // namespace dataops

#endif  // CC_TESTS_FAKE_FILES_H_
