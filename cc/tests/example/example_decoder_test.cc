#include <gtest/gtest.h>

#include <deque>
#include <string>
#include <thread>
#include <vector>

#include "cc/core/base/random.h"
#include "cc/core/example/decoder.h"
#include "cc/core/example/errors.h"
#include "cc/tests/example/example_writer.h"

namespace dataops::example {
namespace {

using Ints = std::vector<int64_t>;

struct Sink {
  using String = std::string;
  void Assign(size_t, std::string_view value, String* out) const { *out = value; }
  void Copy(const String& fill, String* out) const { *out = fill; }
};

const std::string kLongKey = "a/key/that/is/longer/than/thirty-two/bytes";

const Schema& TestSchema() {
  static const Schema schema({{"id", Kind::kInt64, Layout::kFixed},
                              {kLongKey, Kind::kFloat, Layout::kFixed, 2},
                              {"steps", Kind::kInt64, Layout::kPadded},
                              {"words", Kind::kBytes, Layout::kJoined}},
                             Dialect::kExampleBatch);
  return schema;
}

std::string Explain(std::string_view record) {
  return Diagnose(TestSchema(), {false, true, true, false}, record);
}

struct Columns {
  bool valid = false;
  Ints ids;
  std::vector<float> pairs;
  Ints steps;
  std::vector<std::string> words;
  std::vector<size_t> word_offsets;
};

// Runs `step` on the rows before `split` and, in another thread, on the rest.
template <typename Step>
bool InTwoParts(size_t split, size_t rows, Step step) {
  if (split == 0) return step(0, rows);
  bool rest = false;
  std::thread other([&] { rest = step(split, rows); });
  const bool first = step(0, split);
  other.join();
  return first && rest;
}

Columns Decode(const std::vector<std::string>& texts, size_t split = 0) {
  static constexpr float kDefaultPair[] = {-1, -2};
  static constexpr int64_t kPadding = -9;
  // Copies of the exact size, so that the sanitizer sees a read beyond a record.
  std::deque<std::vector<char>> copies;
  std::vector<std::string_view> records;
  for (const std::string& text : texts) {
    records.emplace_back(copies.emplace_back(text.begin(), text.end()).data(), text.size());
  }
  const size_t rows = records.size();
  const Sink sink;
  Decoder<Sink> decoder(TestSchema(), records.data(), rows, sink);
  Columns out;
  out.ids.resize(rows);
  out.pairs.resize(2 * rows);
  decoder.output(0) = {out.ids.data(), nullptr};
  decoder.output(1) = {out.pairs.data(), kDefaultPair};
  if (!InTwoParts(split, rows, [&](size_t a, size_t b) { return decoder.Scan(a, b); })) return out;
  decoder.Measure();
  out.steps.resize(rows * decoder.longest(2));
  out.word_offsets = decoder.offsets(3);
  out.words.resize(out.word_offsets.back());
  decoder.output(2) = {out.steps.data(), &kPadding};
  decoder.output(3) = {out.words.data(), nullptr};
  out.valid = InTwoParts(split, rows, [&](size_t a, size_t b) { return decoder.Fill(a, b); });
  return out;
}

Entries FullEntries(int64_t id) {
  return {{"id", Int64s({id})},
          {"unasked", Strings({"x"})},
          {kLongKey, Floats({0.5f, static_cast<float>(id)})},
          {"steps", Int64s(Ints(id % 50, id))},
          {"words", Strings(std::vector<std::string>(id % 3, std::to_string(id)))}};
}

TEST(ExampleDecoderTest, FillsEveryLayout) {
  const Columns out = Decode({Example(FullEntries(2)), Example({{"id", Int64s({-1})}})});
  ASSERT_TRUE(out.valid);
  EXPECT_EQ(out.ids, (Ints{2, -1}));
  EXPECT_EQ(out.pairs, (std::vector<float>{0.5, 2, -1, -2}));
  EXPECT_EQ(out.steps, (Ints{2, 2, -9, -9}));
  EXPECT_EQ(out.words, (std::vector<std::string>{"2", "2"}));
  EXPECT_EQ(out.word_offsets, (std::vector<size_t>{0, 2, 2}));
}

TEST(ExampleDecoderTest, DecodesAnEmptyBatch) {
  const Columns out = Decode({});
  EXPECT_TRUE(out.valid);
  EXPECT_EQ(out.word_offsets, std::vector<size_t>{0});
}

TEST(ExampleDecoderTest, NeitherKeyOrderNorThreadsChangeTheResult) {
  Random random(2);
  std::vector<std::string> ordered, shuffled;
  for (int64_t id = 0; id < 200; ++id) {
    Entries entries = FullEntries(id);
    ordered.push_back(Example(entries));
    random.Shuffle(&entries);
    shuffled.push_back(Example(entries));
  }
  const Columns expected = Decode(ordered);
  for (const size_t split : {0, 1, 16, 101, 200}) {
    const Columns out = Decode(shuffled, split);
    ASSERT_TRUE(expected.valid && out.valid);
    EXPECT_EQ(out.ids, expected.ids);
    EXPECT_EQ(out.pairs, expected.pairs);
    EXPECT_EQ(out.steps, expected.steps);
    EXPECT_EQ(out.words, expected.words);
    EXPECT_EQ(out.word_offsets, expected.word_offsets);
  }
}

TEST(ExampleDecoderTest, TheLastOfRepeatedKeysWins) {
  const std::string joined = Example(FullEntries(1)) + Example({{"id", Int64s({7})}});
  EXPECT_EQ(Decode(std::vector<std::string>(20, joined)).ids, Ints(20, 7));
}

// The damaged record comes after enough intact ones for their order to be expected of it.
TEST(ExampleDecoderTest, EveryCutAndBitFlipIsDecodedOrExplained) {
  const std::string intact = Example(FullEntries(5));
  std::vector<std::string> damaged;
  for (size_t at = 0; at < intact.size(); ++at) {
    damaged.push_back(intact.substr(0, at));
    for (int bit = 0; bit < 8; ++bit) damaged.emplace_back(intact)[at] ^= 1 << bit;
  }
  std::vector<std::string> batch(17, intact);
  for (const std::string& record : damaged) {
    batch.back() = record;
    const Columns alone = Decode({record});
    const Columns together = Decode(batch);
    ASSERT_EQ(alone.valid, Explain(record).empty());
    ASSERT_EQ(together.valid, alone.valid);
    if (!alone.valid) continue;
    EXPECT_EQ(together.ids.back(), alone.ids.back());
    EXPECT_EQ(together.pairs.back(), alone.pairs.back());
  }
}

TEST(ExampleDecoderTest, ErrorsGiveBothSides) {
  EXPECT_EQ(Explain(Example({{"id", Floats({1})}})),
            "feature 'id' has the wrong type: expected int64_list, found float_list");
  EXPECT_EQ(Explain(Example({{"id", Int64s({1, 2})}})),
            "feature 'id' has the wrong length: expected 1 value, found 2");
}

}  // namespace
}  // namespace dataops::example
