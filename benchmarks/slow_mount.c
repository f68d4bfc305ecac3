// Mirrors the folder SLOW_FOLDER read-only, as a network mount would: nothing is cached, and each
// open and each read of up to 1 MiB waits 10 ms.
#define FUSE_USE_VERSION 312
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { kDelayMicroseconds = 10000 };
static int root;

static int Stat(const char* path, struct stat* facts, struct fuse_file_info* file) {
  return fstatat(root, path[1] ? path + 1 : ".", facts, 0) ? -errno : 0;
}

static int Open(const char* path, struct fuse_file_info* file) {
  usleep(kDelayMicroseconds);
  const int descriptor = openat(root, path + 1, O_RDONLY);
  file->fh = descriptor;
  file->direct_io = 1;
  return descriptor < 0 ? -errno : 0;
}

static int Read(const char* path, char* out, size_t size, off_t offset, struct fuse_file_info* file) {
  usleep(kDelayMicroseconds);
  const ssize_t read = pread(file->fh, out, size, offset);
  return read < 0 ? -errno : read;
}

static int Release(const char* path, struct fuse_file_info* file) { return close(file->fh); }

int main(int count, char** arguments) {
  const struct fuse_operations operations = {.getattr = Stat, .open = Open, .read = Read, .release = Release};
  root = open(getenv("SLOW_FOLDER"), O_RDONLY | O_DIRECTORY);
  return root < 0 ? 1 : fuse_main(count, arguments, &operations, NULL);
}
