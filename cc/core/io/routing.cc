#include "cc/core/io/routing.h"

#include <algorithm>
#include <atomic>
#include <cctype>

#include "cc/core/io/local_files.h"
#include "cc/core/io/remote_files.h"

namespace dataops {

namespace {

std::atomic<const FileSystem*> host_files = nullptr;

// By the rule of RFC 3986.
bool HasScheme(const std::string& path) {
  const size_t end = path.find("://");
  const auto allowed = [](uint8_t c) {
    return std::isalnum(c) || c == '+' || c == '-' || c == '.';
  };
  return end != std::string::npos && std::isalpha(static_cast<uint8_t>(path[0])) &&
         std::all_of(path.begin(), path.begin() + end, allowed);
}

// The Python packages take signatures and passwords out of the addresses that they see.
Status CheckAddress(const std::string& path) {
  if (path.rfind("http", 0) != 0 || !IsRemote(path)) return CheckPath(path);
  const size_t host = path.find("//") + 2;
  if (path.find('?') == path.npos && path.find('@') >= path.find('/', host)) return CheckPath(path);
  return Status(Code::kInvalidArgument,
                "an address with a query or a password must be given as a Python string, so that "
                "these stay out of graphs and checkpoints");
}

class Router final : public FileSystem {
  Status Open(const std::string& path, FileRef* file) const override {
    DATAOPS_RETURN_IF_ERROR(CheckAddress(path));
    const Status status =
        Route(path, [&](const FileSystem& files) { return files.Open(path, file); });
    if (status.code() != Code::kNotFound || path.find('*') == std::string::npos) return status;
    return Error(status.code(), status.message(),
                 "; names are taken literally here, so expand the glob with tf.io.gfile.glob");
  }

  Status OpenVersion(const std::string& path, uint64_t size, const std::string& version,
                     FileRef* file) const override {
    DATAOPS_RETURN_IF_ERROR(CheckAddress(path));
    return Route(path, [&](const FileSystem& files) {
      return files.OpenVersion(path, size, version, file);
    });
  }

  Status OpenAndRead(const std::string& path, size_t bytes, FileRef* file,
                     std::string* start) const override {
    DATAOPS_RETURN_IF_ERROR(CheckAddress(path));
    return Route(
        path, [&](const FileSystem& files) { return files.OpenAndRead(path, bytes, file, start); });
  }

  Status Publish(const std::vector<std::string>& paths, std::string_view bytes) const override {
    for (const std::string& path : paths) DATAOPS_RETURN_IF_ERROR(CheckAddress(path));
    return Route(paths.front(),
                 [&](const FileSystem& files) { return files.Publish(paths, bytes); });
  }

  static Status Route(const std::string& path,
                      const std::function<Status(const FileSystem&)>& call) {
    if (!HasScheme(path)) return call(LocalFileSystem());
    const FileSystem* const host = host_files;
    if (IsRemote(path)) {
      const Status status = call(RemoteFileSystem());
      if (status.code() != Code::kUnimplemented || host == nullptr) return status;
    }
    if (host != nullptr) return call(*host);
    return Error(Code::kUnimplemented, path,
                 ": only TensorFlow can open this scheme; import tensorflow_dataops");
  }
};

}  // namespace

const FileSystemRef& AnyFileSystem() {
  static const auto* const router = new FileSystemRef(new Router);
  return *router;
}

void SetHostFileSystem(const FileSystem* files) { host_files = files; }

}  // namespace dataops
