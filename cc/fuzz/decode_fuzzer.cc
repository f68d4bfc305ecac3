// Decodes images and arrays, whole and damaged, under any spec. The libraries are not instrumented,
// so most inputs are made valid first, which is what reaches our code around them.
#include <fuzzer/FuzzedDataProvider.h>

#include <cmath>

#include "cc/core/decode/batch_decoder.h"
#include "cc/tests/decode/pictures.h"

namespace dataops::decode {
namespace {

void Expect(bool holds) {
  if (!holds) std::abort();
}

template <typename Enum>
Enum PickUpTo(FuzzedDataProvider& input, Enum last) {
  return static_cast<Enum>(input.ConsumeIntegralInRange(0, static_cast<int>(last)));
}

Size PickSize(FuzzedDataProvider& input) {
  return {input.ConsumeIntegralInRange(1, input.ConsumeBool() ? 300 : 20),
          input.ConsumeIntegralInRange(1, input.ConsumeBool() ? 300 : 20)};
}

std::string PickImage(FuzzedDataProvider& input) {
  const Size size = PickSize(input);
  const int format = input.ConsumeIntegralInRange(0, 8);
  if (format == 8) return NoisyWebp(size);
  if (format < 4)
    return NoisyJpeg(size, input.PickValueInArray({1, 3, 4}), 1 + format % 2, format < 2);
  const int type = input.PickValueInArray({0, 2, 3, 4, 6});
  return NoisyPng(size, type,
                  format == 4 && type % 3 == 0 && type != 6 ? 1
                  : format == 5 && type != 3                ? 16
                                                            : 8,
                  format == 6);
}

ImageSpec PickImageSpec(FuzzedDataProvider& input) {
  ImageSpec spec;
  spec.dtype = input.PickValueInArray(
      {DType::kUint8, DType::kUint16, DType::kFloat16, DType::kBfloat16, DType::kFloat32});
  spec.channels = input.ConsumeIntegralInRange(1, 4);
  spec.flips = spec.has_geometry = input.ConsumeBool();
  spec.channels_first = input.ConsumeBool();
  spec.interpolation = PickUpTo(input, Interpolation::kNearest);
  if (input.ConsumeIntegralInRange(0, 5) == 5) return spec;
  const Size size = PickSize(input);
  spec.height = size.height;
  spec.width = size.width;
  const double scale = input.PickValueInArray({1e-20, 1e-3, 0.08, 0.875, 1.0}),
               ratio = input.PickValueInArray({1.0, 1.5, 1e3, 1e20});
  spec.crop = {PickUpTo(input, CropKind::kLetterbox),
               {scale, input.PickValueInArray({scale, 1.0, 1e20})},
               {1 / ratio, ratio}};
  return spec;
}

std::string PickArray(FuzzedDataProvider& input, const ArraySpec& spec) {
  const std::string values = Noise(spec.values() * InfoOf(spec.dtype).size, 0);
  std::string sizes, dimensions;
  for (const int64_t size : spec.shape) {
    sizes += Concat(std::abs(size), ", ");
    dimensions += {0x12, 2, 8, static_cast<char>(std::abs(size))};
  }
  if (spec.encoding == Encoding::kZlib) return Deflated(values);
  if (spec.encoding == Encoding::kTensor) {
    const std::string length = {static_cast<char>(values.size() | 0x80),
                                static_cast<char>(values.size() >> 7)};
    return std::string{8, static_cast<char>(InfoOf(spec.dtype).tensorflow_number), 0x12,
                       static_cast<char>(dimensions.size())} +
           dimensions + '\x22' + length + values;
  }
  if (spec.encoding != Encoding::kNpy) return values;
  const std::string header = Concat(
      "{'descr': '", input.ConsumeBool() ? "<" : ">", InfoOf(spec.dtype).npy_code,
      "', 'fortran_order': ", input.ConsumeBool() ? "True" : "False", ", 'shape': (", sizes, ")}");
  return "\x93NUMPY" + std::string{1, 0, static_cast<char>(header.size()), 0} + header + values;
}

std::string PickList(FuzzedDataProvider& input, const ArraySpec& spec) {
  example::Encoder encoder;
  const example::EncodedKey key("x");
  const int64_t bits = input.ConsumeIntegral<int64_t>() >> input.ConsumeIntegralInRange(0, 63);
  const size_t count = spec.values();
  input.ConsumeBool()
      ? encoder.AddInt64s(key, std::vector(count, bits).data(), count)
      : encoder.AddFloats(key, std::vector(count, Load<float>(&bits)).data(), count);
  return std::string(encoder.Finish());
}

// Returns whether it changed anything.
bool Damage(FuzzedDataProvider& input, std::string* bytes) {
  const std::string before = *bytes;
  while (!bytes->empty() && input.ConsumeIntegralInRange(0, 2) == 1) {
    const size_t at = input.ConsumeIntegralInRange<size_t>(
        0, input.ConsumeBool() ? bytes->size() - 1 : std::min<size_t>(bytes->size() - 1, 200));
    const std::string text = input.ConsumeRandomLengthString(24);
    bytes->replace(at, input.ConsumeBool() ? text.size() : input.ConsumeIntegral<uint16_t>(), text);
  }
  return *bytes != before;
}

void Fuzz(FuzzedDataProvider& input) {
  std::string description, record;
  bool must_decode = false;
  if (input.ConsumeBool()) {
    description = Describe(PickImageSpec(input));
    std::string stored = PickImage(input);
    must_decode = !Damage(input, &stored);
    std::unique_ptr<ImageReader> reader;
    // A damaged header may claim an image that is within the limits, but slow.
    if (ImageReader::Open(stored, &reader).ok() &&
        reader->header().size.height * reader->header().size.width > 1 << 20)
      return;
    record = RecordOf(stored);
  } else {
    ArraySpec spec{PickUpTo(input, DType::kFloat64), PickUpTo(input, Encoding::kList), {}};
    for (int rank = input.ConsumeIntegralInRange(0, 3); rank > 0; --rank)
      spec.shape.push_back(input.ConsumeIntegralInRange(1, 5));
    if (!spec.shape.empty() && input.ConsumeBool()) spec.shape[0] = -1;
    description = Describe(spec);
    std::string stored = PickArray(input, spec);
    must_decode = !Damage(input, &stored) && spec.encoding != Encoding::kList;
    record = spec.encoding == Encoding::kList ? PickList(input, spec) : RecordOf(stored);
  }
  must_decode &= !Damage(input, &record);
  const bool is_described = !Damage(input, &description);
  std::shared_ptr<const DecodePlan> plan;
  const Status described = DecodePlan::Create(description, &plan);
  Expect(described.ok() || !is_described);
  if (!plan || plan->row_bytes() > 4 << 20) return;

  // A copy of exactly the record's size, so that a read past it is caught.
  const std::vector<char> exact(record.begin(), record.end());
  BatchDecoder decoder(*plan, {{exact.data(), exact.size()}, {}},
                       {input.ConsumeIntegral<uint64_t>(), 0});
  Expect(decoder.Start([](size_t) { return ""; }).ok());
  if (decoder.bytes() > 64 << 20) return;
  for (size_t task = 0; task < decoder.tasks(); ++task)
    Expect(decoder.Run(task, NeverCancelled).ok());
  const bool is_decoded = decoder.Mismatches().empty() && !exact.empty();
  Expect(is_decoded || !must_decode || !is_described);
  for (const Array& array : decoder.Finish({is_decoded, false}, input.ConsumeBool())) {
    if (array.dtype != DType::kFloat32 || !is_described || !plan->has_images()) continue;
    const auto* const values = reinterpret_cast<const float*>(array.block->data());
    for (size_t i = 0; i < array.shape[0] * array.row_bytes() / 4; ++i)
      Expect(std::isfinite(values[i]));
  }
}

}  // namespace
}  // namespace dataops::decode

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  dataops::decode::Fuzz(input);
  return 0;
}
