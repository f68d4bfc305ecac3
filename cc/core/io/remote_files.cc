#include "cc/core/io/remote_files.h"

#include <algorithm>
#include <cstring>

#include "cc/core/base/bytes.h"
#include "cc/core/base/stats.h"
#include "cc/core/io/cached_file.h"
#include "cc/core/io/disk_cache.h"
#include "cc/core/io/remote_calls.h"

namespace dataops {

namespace {

// What Python gives if the server sends neither an ETag nor a time, so that no change would show.
constexpr std::string_view kNoVersion = "W/0.0";

RemoteCallRef NewCall(RemoteCall::Kind kind, const std::string& path,
                      const OperationRef& operation) {
  const auto call = std::make_shared<RemoteCall>();
  call->kind = kind;
  call->path = path;
  call->operation = operation;
  return call;
}

class RemoteFile final : public File {
 public:
  RemoteFile(const std::string& path, const FileInfo& info, std::string version)
      : File(path, info), version_(std::move(version)) {}

  void ReadCached(ReadRequest*, size_t, LatencyEstimator&) const override {}

  void Start(const RangeReadRef& read) const override {
    const RemoteCallRef call = NewCall(RemoteCall::Kind::kRead, path(), read);
    call->text = version_;
    call->offset = read->offset;
    call->size = read->size;
    call->out = read->out;
    call->deliver = [&read = *read, &call = *call](std::string_view) {
      const LatencyEstimator::Duration took = RemoteCall::Clock::now() - call.started;
      read.read = read.size;
      if (read.latency) read.latency->ObserveWait(took);
      Count(Stat::kRequests);
      Count(Stat::kBytesRead, read.read);
      Count(Stat::kReading, took.count());
      return Status();
    };
    SubmitRemoteCall(call);
  }

  Status Read(uint64_t offset, size_t size, char* out, size_t* count) const override {
    const auto read = std::make_shared<RangeRead>();
    read->offset = offset;
    read->size = std::min<uint64_t>(size, this->size() - std::min(offset, this->size()));
    read->out = out;
    read->size > 0 ? Start(read) : read->Finish({});
    const Status status = read->Block();
    *count = read->read;
    return status;
  }

 private:
  Status ReadSome(uint64_t offset, size_t size, char* out, size_t* read) const override {
    return Read(offset, size, out, read);
  }

  const std::string version_;
};

class RemoteFiles final : public FileSystem {
  Status Open(const std::string& path, FileRef* file) const override {
    return Describe(path, [](RemoteCall&) {}, file);
  }

  Status OpenVersion(const std::string& path, uint64_t size, const std::string& version,
                     FileRef* file) const override {
    const auto recall = [&](RemoteCall& call) {
      call.kind = RemoteCall::Kind::kRecall;
      Append(&call.text, size);
      call.text += version;
    };
    DATAOPS_RETURN_IF_ERROR(Describe(path, recall, file));
    if ((*file)->metadata_hash() == HashText(path + version)) return {};
    return Error(Code::kFailedPrecondition, path,
                 ": the file has changed since its manifest was saved");
  }

  Status OpenAndRead(const std::string& path, size_t bytes, FileRef* file,
                     std::string* start) const override {
    DiskCache::Ref cache;
    DATAOPS_RETURN_IF_ERROR(DiskCache::Prepare(&cache));
    // The cache may have the bytes, and a web server may refuse a range that ends beyond the file.
    if (cache || bytes == 0 || path.rfind("http", 0) == 0) return Open(path, file);
    start->resize(bytes);
    const auto read_start = [&](RemoteCall& call) {
      call.kind = RemoteCall::Kind::kReadStart;
      call.size = bytes;
      call.out = start->data();
    };
    const Status status = Describe(path, read_start, file);
    start->resize(status.ok() ? std::min<uint64_t>(bytes, (*file)->size()) : 0);
    Count(Stat::kRequests, status.ok());
    Count(Stat::kBytesRead, start->size());
    return status;
  }

  // The answer is the object's size in eight bytes, and then its version.
  static Status Describe(const std::string& path, const std::function<void(RemoteCall&)>& adjust,
                         FileRef* file) {
    const auto opening = std::make_shared<Operation>();
    const RemoteCallRef call = NewCall(RemoteCall::Kind::kDescribe, path, opening);
    adjust(*call);
    call->deliver = [&](std::string_view answer) {
      FileInfo info;
      info.size = FieldReader(answer).Number();
      const std::string version(answer.substr(std::min(answer.size(), sizeof info.size)));
      // Some servers make an ETag of the time and the size alone.
      info.metadata_hash = info.change_hash = HashText(path + version);
      info.request_bytes = 8 << 20;
      info.expected_latency = std::chrono::milliseconds(30);
      *file = std::make_shared<RemoteFile>(path, info, version);
      return version == kNoVersion ? Status() : ReadThroughCache(file);
    };
    SubmitRemoteCall(call);
    return opening->Block();
  }

  Status Publish(const std::vector<std::string>& paths, std::string_view bytes) const override {
    for (const std::string& path : paths) {
      const auto writing = std::make_shared<Operation>();
      const RemoteCallRef call = NewCall(RemoteCall::Kind::kWrite, path, writing);
      call->text = bytes;
      SubmitRemoteCall(call);
      DATAOPS_RETURN_IF_ERROR(writing->Block());
    }
    return {};
  }
};

}  // namespace

bool IsRemote(const std::string& path) {
  constexpr const char* kSchemes[] = {"gs://", "s3://", "az://", "https://", "http://"};
  return std::any_of(std::begin(kSchemes), std::end(kSchemes),
                     [&](const char* scheme) { return path.rfind(scheme, 0) == 0; });
}

// A NUL follows each path of the answer.
Status MatchRemote(const std::string& pattern, std::vector<std::string>* paths) {
  const auto matching = std::make_shared<Operation>();
  const RemoteCallRef call = NewCall(RemoteCall::Kind::kMatch, pattern, matching);
  call->deliver = [paths](std::string_view rest) {
    for (size_t end; (end = rest.find('\0')) != rest.npos; rest.remove_prefix(end + 1))
      paths->emplace_back(rest.substr(0, end));
    return Status();
  };
  SubmitRemoteCall(call);
  return matching->Block();
}

const FileSystem& RemoteFileSystem() {
  static const RemoteFiles* const files = new RemoteFiles;
  return *files;
}

}  // namespace dataops
