// Describes trees of filters, as graphs and manifests store them. An intact description must give
// the records of a plain model, and a damaged one must be refused or stay within the files.
#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "cc/core/load/selection.h"

namespace dataops {
namespace {

using Slots = std::vector<uint64_t>;

void Require(bool holds) {
  if (!holds) std::abort();
}

void Append(uint64_t number, std::string* text) {
  text->append(reinterpret_cast<const char*>(&number), sizeof(number));
}

Slots AddChain(FuzzedDataProvider& input, Slots slots, int depth, std::string* text);

Slots AddList(FuzzedDataProvider& input, const Slots& slots, std::string* text) {
  Slots kept(slots.empty() ? 0 : input.ConsumeIntegralInRange(0, 40));
  Append(1, text);
  Append(kept.size(), text);
  for (uint64_t& slot : kept) {
    const size_t number = input.ConsumeIntegralInRange<size_t>(0, slots.size() - 1);
    Append(number, text);
    slot = slots[number];
  }
  return kept;
}

// The bits beyond the last record are arbitrary too.
Slots AddMask(FuzzedDataProvider& input, const Slots& slots, std::string* text) {
  std::string bits(DivideUp(slots.size(), 8), input.ConsumeIntegral<char>());
  input.ConsumeRandomLengthString().copy(bits.data(), bits.size());
  Append(3, text);
  Append(bits.size(), text);
  *text += bits;
  Slots kept;
  for (size_t i = 0; i < slots.size(); ++i) {
    if (bits[i / 8] >> i % 8 & 1) kept.push_back(slots[i]);
  }
  return kept;
}

Slots AddParts(FuzzedDataProvider& input, const Slots& slots, int depth, std::string* text) {
  const int parts = input.ConsumeIntegralInRange(0, 3);
  Append(4, text);
  Append(parts, text);
  Slots kept;
  auto next = slots.begin();
  for (int part = 0; part < parts; ++part) {
    const size_t size = input.ConsumeIntegralInRange<size_t>(0, slots.end() - next);
    Append(size, text);
    const Slots own = AddChain(input, Slots(next, next + size), depth + 1, text);
    kept.insert(kept.end(), own.begin(), own.end());
    next += size;
  }
  return kept;
}

Slots AddChain(FuzzedDataProvider& input, Slots slots, int depth, std::string* text) {
  const int filters = input.ConsumeIntegralInRange(0, depth < 3 ? 3 : 0);
  Append(filters, text);
  for (int i = 0; i < filters; ++i) {
    const int kind = input.ConsumeIntegralInRange(0, 2);
    slots = kind == 0   ? AddMask(input, slots, text)
            : kind == 1 ? AddList(input, slots, text)
                        : AddParts(input, slots, depth, text);
  }
  return slots;
}

Slots Numbers(uint64_t count) {
  Slots numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Manifest OneFile(uint64_t records) {
  FileSummary summary;
  summary.slots = records;
  summary.fingerprint.size = summary.stream_bytes = 16 * records;
  const FileSummary::Row row = summary.ToRow();
  Manifest manifest;
  Require(Manifest::Create({"a"}, row.data(), row.size(), &manifest).ok());
  return manifest;
}

void Fuzz(FuzzedDataProvider input) {
  const Manifest manifest = OneFile(input.ConsumeIntegralInRange(0, 2000));
  const int damages = input.ConsumeIntegralInRange(0, 2);
  std::string text;
  const Slots expected = AddChain(input, Numbers(manifest.slots()), 0, &text);
  for (int i = 0; i < damages; ++i)
    text[input.ConsumeIntegralInRange<size_t>(0, text.size() - 1)] = input.ConsumeIntegral<char>();

  Selection selection(manifest, Range{0, 1});
  FieldReader fields(text);
  selection.ReadFilters(&fields);
  Require(fields.ok() || damages > 0);
  if (!fields.ok() || selection.size() > 100'000) return;
  Slots found = Numbers(selection.size());
  selection.ToSlots(&found);
  Require(damages > 0 || found == expected);
  Require(selection.Sort().ok());
  for (uint64_t number = 0; number < found.size(); ++number) {
    const uint64_t slot = selection.SlotOf(number);
    Require(slot < manifest.slots() && slot == found[selection.NumberBeforeSort(number)]);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Fuzz({data, size});
  return 0;
}

}  // namespace dataops
