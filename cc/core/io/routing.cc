#include "cc/core/io/routing.h"

#include <algorithm>
#include <atomic>
#include <cctype>

#include "cc/core/io/local_files.h"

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

class Router final : public FileSystem {
  Status Open(const std::string& path, FileRef* file) const override {
    DATAOPS_RETURN_IF_ERROR(CheckPath(path));
    const Status status = Of(path).Open(path, file);
    if (status.code() != Code::kNotFound || path.find('*') == std::string::npos) return status;
    return Error(status.code(), status.message(),
                 "; names are taken literally here, so expand the glob with tf.io.gfile.glob");
  }

  Status Publish(const std::vector<std::string>& paths, std::string_view bytes) const override {
    for (const std::string& path : paths) DATAOPS_RETURN_IF_ERROR(CheckPath(path));
    return Of(paths.front()).Publish(paths, bytes);
  }

  static const FileSystem& Of(const std::string& path) {
    const FileSystem* const host = host_files;
    return host != nullptr && HasScheme(path) ? *host : LocalFileSystem();
  }
};

}  // namespace

const FileSystemRef& AnyFileSystem() {
  static const auto* const router = new FileSystemRef(new Router);
  return *router;
}

void SetHostFileSystem(const FileSystem* files) { host_files = files; }

}  // namespace dataops
