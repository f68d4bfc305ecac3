#include "cc/core/io/read_chains.h"

#include <algorithm>
#include <iterator>

#include "cc/core/base/thread_pool.h"

namespace dataops {

void ReadChains::Start(const RangeReadRef& read) const {
  constexpr size_t kMostChains = 64;  // More are scattered reads, which nothing will follow.
  std::unique_lock lock(shared_->mutex);
  std::list<Chain>& chains = shared_->chains;
  for (Chain& chain : chains) {
    if (chain.end != read->offset || chain.end - chain.begin >= kLongestChain) continue;
    chain.reads.push_back(read);
    chain.end = read->end();
    return;
  }
  if (chains.size() >= kMostChains) {
    lock.unlock();
    return RunAsync(read, [perform = shared_->perform, &read = *read] { return perform(read); });
  }
  const auto chain = chains.insert(chains.begin(), {{read}, read->offset, read->end()});
  lock.unlock();
  if (!Submit(shared_, chain)) Run(shared_, chain);
}

bool ReadChains::Submit(const std::shared_ptr<Shared>& shared, std::list<Chain>::iterator chain) {
  return ThreadPool::Io().Submit([shared, chain] { Run(shared, chain); });
}

void ReadChains::Run(const std::shared_ptr<Shared>& shared, std::list<Chain>::iterator chain) {
  do {
    std::unique_lock lock(shared->mutex);
    if (chain->reads.empty()) return void(shared->chains.erase(chain));
    const RangeReadRef read = chain->reads.front().lock();
    chain->reads.pop_front();
    lock.unlock();
    if (read) read->Finish(CatchOutOfMemory([&] { return shared->perform(*read); }));
    // A chain of small reads may take long, so it lets others have the thread.
  } while (!ThreadPool::Io().backlogged() || !Submit(shared, chain));
}

}  // namespace dataops
