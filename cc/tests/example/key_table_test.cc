#include "cc/core/example/key_table.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

namespace dataops::example {
namespace {

uint32_t Find(const KeyTable& table, const std::string& key) {
  const uint32_t index = table.Find(key);
  if (key.size() <= KeyTable::kShortBytes) {
    const std::string padded = key + "whatever";
    EXPECT_EQ(table.FindShort({padded.data(), key.size()}), index);
  }
  return index;
}

TEST(KeyTableTest, AnEmptyTableHasNoKey) { EXPECT_EQ(Find(KeyTable({}), ""), KeyTable::kAbsent); }

TEST(KeyTableTest, EveryByteOfAKeyCounts) {
  for (size_t size = 1; size < 50; ++size) {
    const std::string key(size, 'k');
    const KeyTable table({key});
    EXPECT_EQ(Find(table, key), 0u);
    for (size_t at = 0; at < size; ++at) {
      std::string other = key;
      other[at] = '\xeb';
      EXPECT_EQ(Find(table, other), KeyTable::kAbsent) << size << " " << at;
    }
  }
}

TEST(KeyTableTest, TellsKeysApartByLengthAlone) {
  std::vector<std::string> keys;
  for (size_t size = 0; size < 40; ++size) keys.emplace_back(size, '\0');
  const KeyTable table(keys);
  for (size_t i = 0; i < keys.size(); ++i) EXPECT_EQ(Find(table, keys[i]), i);
}

TEST(KeyTableTest, HoldsManyKeysThatDifferInTheMiddle) {
  const auto key = [](int i) { return "same/prefix/" + std::to_string(i) + "/same/suffix"; };
  std::vector<std::string> keys;
  for (int i = 0; i < 5000; ++i) keys.push_back(key(i));
  const KeyTable table(keys);
  for (uint32_t i = 0; i < 10'000; ++i) {
    ASSERT_EQ(Find(table, key(i)), i < keys.size() ? i : KeyTable::kAbsent);
  }
}

}  // namespace
}  // namespace dataops::example
