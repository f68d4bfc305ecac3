// Python compares pixels with Pillow's. These tests are for what it cannot reach: the other set of
// instructions, other CPUs, and threads under TSan.
#include <gtest/gtest.h>

#include "cc/core/base/limits.h"
#include "cc/core/decode/render.h"
#include "cc/core/index/indexing.h"
#include "cc/core/load/loader.h"
#include "cc/tests/decode/pictures.h"
#include "cc/tests/fake_files.h"

namespace dataops::decode {
namespace {

std::vector<uint8_t> Rendered(const std::string& stored, const ImageSpec& spec, uint64_t seed,
                              Instructions instructions) {
  std::unique_ptr<ImageReader> reader;
  EXPECT_TRUE(ImageReader::Open(stored, &reader).ok());
  std::vector<uint8_t> out(spec.height * spec.width * spec.channels);
  EXPECT_TRUE(RenderImage(spec, ChooseView(spec, reader->header().size, seed),
                          {spec.height, spec.width}, *reader, reinterpret_cast<char*>(out.data()),
                          instructions)
                  .ok());
  return out;
}

TEST(ImageFilterTest, HalvesWithAWiderTriangle) {
  const Filter filter = Filter::Create(Interpolation::kBilinear, {0, 8}, 8, 4, false);
  EXPECT_EQ(filter.first, (std::vector<int32_t>{0, 1, 3, 4}));
  EXPECT_EQ(std::vector(&filter.weights[4], &filter.weights[8]),
            (std::vector<float>{0.125, 0.375, 0.375, 0.125}));
}

TEST(RenderImageTest, EverySetOfInstructionsGivesTheSamePixels) {
  Random random(1);
  const auto side = [&] { return 1 + static_cast<int64_t>(random.Below(70)); };
  for (int trial = 0; trial < 200; ++trial) {
    const std::string stored =
        trial % 2 ? NoisyJpeg({side(), side()}, 3) : NoisyPng({side(), side()}, 2);
    ImageSpec spec{DType::kUint8,
                   side(),
                   side(),
                   1 + trial % 4,
                   {static_cast<CropKind>(random.Below(4)), {0.1, 1}},
                   true,
                   static_cast<Interpolation>(trial % 3),
                   trial % 5 == 0};
    const auto best = Rendered(stored, spec, trial, Instructions::kBest),
               baseline = Rendered(stored, spec, trial, Instructions::kBaseline);
    for (size_t i = 0; i < best.size(); ++i) ASSERT_NEAR(best[i], baseline[i], 1) << trial;
  }
}

TEST(RenderImageTest, PlainPngsAreWhatLibpngReads) {
  for (const int type : {0, 2}) {
    const ImageSpec spec{DType::kUint8, 23, 17, type + 1, {}};
    // Transparency, which these specs drop, sends an image to libpng.
    EXPECT_EQ(Rendered(NoisyPng({23, 17}, type), spec, 0, Instructions::kBest),
              Rendered(NoisyPng({23, 17}, type, 8, /*has_transparency=*/true), spec, 0,
                       Instructions::kBest));
  }
}

// The bytes of each batch's outputs.
std::vector<std::string> LoadImages(size_t threads, uint64_t memory_bytes) {
  const Limits usual{ThreadLimit(), MemoryLimit()};
  SetLimits({/*threads=*/5, memory_bytes});
  std::vector<std::string> records, batches;
  for (int i = 0; i < 45; ++i)
    records.push_back(RecordOf(i % 7 == 3 ? "text" : NoisyJpeg({40 + i, 50}, 3)));
  const auto files = std::make_shared<FakeFiles>();
  files->Put("images", Framed(records));
  LoaderOptions options;
  options.index.folder = "indexes";
  options.index.warn = [](const std::string&) {};
  std::vector<FileSummary::Row> rows;
  EXPECT_TRUE(
      IndexFiles({files, options.index}, {"images"}, IndexMode::kBuild, true, NeverCancelled, &rows)
          .ok());
  const auto manifest = std::make_shared<Manifest>();
  EXPECT_TRUE(Manifest::Create({"images"}, rows[0].data(), rows[0].size(), manifest.get()).ok());
  std::shared_ptr<const LoadPlan> plan;
  EXPECT_TRUE(
      LoadPlan::Create(manifest, {/*batch_size=*/10, /*epochs=*/2}, {Shuffle::kStriped}, &plan)
          .ok());

  const ImageSpec spec{DType::kFloat32, 200, 200, 3, {CropKind::kRandomResized, {0.1, 1}}, true};
  EXPECT_TRUE(DecodePlan::Create(Describe(spec), &options.format.decoded).ok());
  options.threads = threads;
  options.max_mismatches = 6;
  options.format.parse = [](auto&&...) { return Status(); };
  options.format.find_mismatches = [](const RecordBatch&) { return std::vector<Mismatch>(); };
  options.format.blank_record = [] { return ""; };
  options.format.append = [](std::vector<Array> arrays, std::any* product) { *product = arrays; };
  Loader loader(files, plan, options);
  loader.Request({0, plan->schedule().batches()});
  Random random(threads);
  while (loader.HasRequests()) {
    std::any product;
    const Status status = loader.Next([&] { return random.Below(4) == 0; }, &product);
    if (status.code() == Code::kCancelled) continue;
    EXPECT_TRUE(status.ok()) << status.message();
    for (const Array& array : std::any_cast<std::vector<Array>>(product))
      batches.emplace_back(array.block->data(), array.shape[0] * array.row_bytes());
  }
  SetLimits(usual);
  return batches;
}

TEST(DecodingLoaderTest, ThreadsCancellingAndMemoryChangeNoPixel) {
  const std::vector<std::string> expected = LoadImages(0, 1 << 30);
  EXPECT_EQ(expected.size(), 20u);
  EXPECT_TRUE(LoadImages(4, 1 << 30) == expected);
  EXPECT_TRUE(LoadImages(3, 16 << 20) == expected);
}

}  // namespace
}  // namespace dataops::decode
