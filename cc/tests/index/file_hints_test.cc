#include "cc/core/index/file_hints.h"

#include <gtest/gtest.h>

#include "cc/core/base/bytes.h"
#include "cc/core/base/random.h"

namespace dataops {
namespace {

// Two folders and three files, of which no manifest lists the second.
std::string HintsOfThreeFiles() {
  FieldWriter fields;
  fields.Number(1), fields.Number(2), fields.Text("/a"), fields.Text("s3://b/c");
  fields.Number(3), fields.Number(1), fields.Text(""), fields.Number(0);
  fields.Number(2), fields.Text("tag");
  return fields.bytes();
}

TEST(FileHintsTest, FitsOnlyItsOwnNumberOfFiles) {
  std::shared_ptr<const FileHints> hints;
  EXPECT_FALSE(FileHints::Parse(HintsOfThreeFiles(), 4, &hints).ok());
  ASSERT_TRUE(FileHints::Parse(HintsOfThreeFiles(), 3, &hints).ok());
  EXPECT_EQ(hints->folders[hints->by_file[0]->folder], "/a");
  EXPECT_FALSE(hints->by_file[1]);
  EXPECT_EQ(hints->folders[hints->by_file[2]->folder], "s3://b/c");
  EXPECT_EQ(hints->by_file[2]->version, "tag");
}

TEST(FileHintsTest, AnyBytesAreRefusedOrConsistent) {
  Random random(0);
  for (int round = 0; round < 20000; ++round) {
    std::string bytes = HintsOfThreeFiles();
    for (uint64_t changes = 1 + random.Below(3); changes > 0; --changes)
      bytes[random.Below(bytes.size())] = random.Below(round % 2 == 0 ? 4 : 256);
    if (round % 5 == 0) bytes.resize(1 + random.Below(bytes.size()));
    std::shared_ptr<const FileHints> hints;
    if (!FileHints::Parse(bytes, 3, &hints).ok()) continue;
    ASSERT_EQ(hints->by_file.size(), 3u);
    for (const auto& hint : hints->by_file)
      ASSERT_TRUE(!hint || hint->folder < hints->folders.size());
  }
}

}  // namespace
}  // namespace dataops
