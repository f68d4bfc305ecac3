// Storage that finishes reads in any order, late, in parts or with transient errors.
#ifndef CC_TESTS_UNRULY_FILES_H_
#define CC_TESTS_UNRULY_FILES_H_

#include <condition_variable>
#include <thread>

#include "cc/core/base/random.h"
#include "cc/tests/fake_files.h"

namespace dataops {

// Stands in front of other files. Only while it lives does it finish reads.
class UnrulyStorage {
 public:
  explicit UnrulyStorage(uint64_t seed)
      : state_(std::make_shared<State>(seed)), thread_([this] { Serve(); }) {}

  ~UnrulyStorage() {
    state_->Change([&] { state_->stopping = true; });
    thread_.join();
  }

  FileSystemRef Over(FileSystemRef inner) const {
    return std::make_shared<Files>(state_, std::move(inner));
  }

  // The next read that is finished fails, and no other.
  void FailOnce() {
    state_->Change([&] { state_->fails = true; });
  }
  // No read is finished or cached meanwhile.
  void Stall(bool stalls) {
    state_->Change([&] { state_->stalls = stalls; });
  }

 private:
  struct State {
    explicit State(uint64_t seed) : random(seed) {}

    template <typename Action>
    void Change(Action action) {
      const std::lock_guard lock(mutex);
      action();
      changed.notify_all();
    }

    std::mutex mutex;
    std::condition_variable changed;
    Random random;
    std::vector<std::weak_ptr<RangeRead>> reads;
    bool fails = false, stalls = false, stopping = false;
  };

  class UnrulyFile final : public File {
   public:
    UnrulyFile(std::shared_ptr<State> state, FileRef inner)
        : File(inner->path(), SmallReads(inner->info())),
          state_(std::move(state)),
          inner_(std::move(inner)) {}

    // It keeps changing between a cache and a mount.
    void ReadCached(ReadRequest* requests, size_t count, LatencyEstimator& latency) const override {
      const std::lock_guard lock(state_->mutex);
      const bool misses = state_->stalls || state_->random.Below(latency.slow() ? 2 : 8) == 0;
      for (ReadRequest* each = requests; !state_->stalls && each < requests + count; ++each) {
        const size_t size = misses ? state_->random.Below(each->size) : each->size;
        static_cast<void>(inner_->Read(each->offset, size, each->out, &each->read));
      }
      if (misses) latency.ObserveWait();
      for (int i = 0; !misses && i < 12; ++i) latency.ObserveCached();
    }

    void Start(const RangeReadRef& read) const override {
      state_->Change([&] { state_->reads.push_back(read); });
    }

   private:
    static FileInfo SmallReads(FileInfo info) {
      info.request_bytes = 9000;
      return info;
    }

    Status ReadSome(uint64_t offset, size_t size, char* out, size_t* read) const override {
      return inner_->Read(offset, size, out, read);
    }

    const std::shared_ptr<State> state_;
    const FileRef inner_;
  };

  struct Files final : FileSystem {
    Files(std::shared_ptr<State> state, FileSystemRef inner)
        : state(std::move(state)), inner(std::move(inner)) {}

    Status Open(const std::string& path, FileRef* file) const override {
      DATAOPS_RETURN_IF_ERROR(inner->Open(path, file));
      *file = std::make_shared<UnrulyFile>(state, *file);
      return {};
    }

    Status Publish(const std::vector<std::string>& paths, std::string_view bytes) const override {
      return inner->Publish(paths, bytes);
    }

    const std::shared_ptr<State> state;
    const FileSystemRef inner;
  };

  void Serve() {
    State& state = *state_;
    for (;;) {
      std::unique_lock lock(state.mutex);
      state.changed.wait(lock,
                         [&] { return state.stopping || (!state.stalls && !state.reads.empty()); });
      if (state.stopping) return;
      std::swap(state.reads[state.random.Below(state.reads.size())], state.reads.back());
      const RangeReadRef read = state.reads.back().lock();
      state.reads.pop_back();
      const bool fails = read && std::exchange(state.fails, false),
                 late = state.random.Below(16) == 0;
      const uint64_t luck = state.random.Next();
      lock.unlock();
      if (!read) continue;
      if (late) std::this_thread::sleep_for(std::chrono::microseconds(300));
      const Status status = read->file->Read(
          read->offset, fails ? Reduce(luck, read->size) : read->size, read->out, &read->read);
      read->Finish(fails ? Status(Code::kUnknown, "a transient failure") : status);
    }
  }

  const std::shared_ptr<State> state_;
  std::thread thread_;
};

}  // namespace dataops

#endif  // CC_TESTS_UNRULY_FILES_H_
