// The operations that find numbers in strings. They take the usual forms of each format, and leave
// the others to TensorFlow.
#include <algorithm>
#include <memory>
#include <optional>

#include "cc/core/base/bytes.h"
#include "cc/core/decode/image_reader.h"
#include "cc/core/decode/stored_array.h"
#include "cc/core/fusion/call.h"

namespace dataops::fusion {
namespace {

Status Declined(const Call& call, const Status& status) {
  return status.ok() ? status : call.Decline("a string " + status.message());
}

// The bytes from each string to the next, if they are always as many, as in a feature list.
std::optional<int64_t> EvenSpacing(const std::vector<std::string_view>& strings) {
  const auto gap = [&](size_t i) {
    return reinterpret_cast<intptr_t>(strings[i].data()) -
           reinterpret_cast<intptr_t>(strings[i - 1].data());
  };
  for (size_t i = 2; i < strings.size(); ++i) {
    if (gap(i) != gap(1)) return std::nullopt;
  }
  return strings.size() > 1 ? std::optional<int64_t>(gap(1)) : std::nullopt;
}

// Little-endian. The number is the type.
Status DecodeRaw(Call& call, Value* result) {
  DType dtype;
  DATAOPS_RETURN_IF_ERROR(call.ToDType((*call.numbers)[0], &dtype));
  const std::vector<std::string_view>& strings = call[0].strings;
  const size_t bytes = strings.empty() ? 0 : strings[0].size(), width = decode::InfoOf(dtype).size;
  const auto differs = [&](std::string_view text) { return text.size() != bytes; };
  if (bytes % width != 0 || std::any_of(strings.begin(), strings.end(), differs))
    return call.Decline("the lengths do not fit");
  std::vector<int64_t> sizes = call[0].shape.ToVector();
  sizes.push_back(bytes / width);
  Shape shape;
  DATAOPS_RETURN_IF_ERROR(call.ToShape(sizes, &shape));
  if (strings.size() == 1) {
    *result = Value::Over(dtype, shape, strings[0].data());
  } else if (const auto spacing = EvenSpacing(strings); spacing && shape.rank == 2) {
    *result = Value::Over(dtype, shape, strings[0].data(), {*spacing, static_cast<int64_t>(width)});
  } else if (char* out = call.Allocate(dtype, shape, result)) {
    for (const std::string_view text : strings) out += text.copy(out, bytes);
  }
  return {};
}

// The number is the type.
Status ParseTensor(Call& call, Value* result) {
  std::string_view bytes;
  DATAOPS_RETURN_IF_ERROR(call.OneString(0, &bytes));
  decode::StoredArray array;
  DATAOPS_RETURN_IF_ERROR(Declined(call, decode::OpenTensor(bytes, &array)));
  if (decode::InfoOf(array.dtype).tensorflow_number != (*call.numbers)[0])
    return call.Decline("the types differ");
  Shape shape;
  DATAOPS_RETURN_IF_ERROR(call.ToShape(array.shape, &shape));
  // A field that was skipped might be one that TensorFlow refuses.
  const bool is_plain = bytes[0] == '\x08' && bytes.substr(2, 1) == "\x12" &&
                        (array.values.empty() || array.values.end() == bytes.end());
  if (!is_plain) return call.Decline("it has other fields than usual");
  *result = Value::Over(array.dtype, shape, array.values.data());
  return {};
}

// Whether the chunks of a PNG are in order up to its end, which TensorFlow reads and we do not.
bool HasPlainChunks(std::string_view bytes) {
  constexpr size_t kFramingBytes = 12;
  constexpr std::string_view kEndChunk("\0\0\0\0IEND\xae\x42\x60\x82", kFramingBytes);
  bool is_in_data = false, is_past_data = false;
  for (bytes.remove_prefix(33); bytes.size() >= kFramingBytes;) {
    if (bytes.substr(0, kFramingBytes) == kEndChunk) return is_in_data || is_past_data;
    const size_t size = __builtin_bswap32(Load<uint32_t>(bytes.data()));
    const std::string_view type = bytes.substr(4, 4);
    const auto is_letter = [](char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; };
    if (size > bytes.size() - kFramingBytes || !std::all_of(type.begin(), type.end(), is_letter))
      return false;
    is_past_data |= is_in_data && type != "IDAT";
    is_in_data = type == "IDAT";
    if (is_past_data && (type[0] & 0x20) == 0) return false;
    bytes.remove_prefix(size + kFramingBytes);
  }
  return false;
}

// A JPEG or a PNG as uint8. The numbers are the channels, or 0 for the image's own, and whether a
// JPEG gets the fast transform.
Status DecodeImage(Call& call, Value* result) {
  constexpr int64_t kMostPixels = 1 << 26;
  std::string_view bytes;
  DATAOPS_RETURN_IF_ERROR(call.OneString(0, &bytes));
  std::unique_ptr<decode::ImageReader> reader;
  DATAOPS_RETURN_IF_ERROR(Declined(call, decode::ImageReader::Open(bytes, &reader)));
  const decode::ImageHeader& header = reader->header();
  const auto [height, width] = header.size;
  const std::string_view format = header.format;
  const int64_t asked = (*call.numbers)[0], channels = asked == 0 ? header.channels : asked;
  const bool is_usual_png =
      format == "PNG" && header.bits == 8 && HasPlainChunks(bytes) &&
      (header.has_palette ? asked == 3
                          : channels == 3 || (channels == 1 && header.channels <= 2) ||
                                (channels == 4 && header.channels == 4));
  if (!(is_usual_png || (format == "JPEG" && (channels == 1 || channels == 3))) ||
      height * width > kMostPixels)
    return call.Decline("the image is of an unusual kind");
  const Shape shape{3, {height, width, channels}};
  *result = Value::Over(DType::kUint8, shape, nullptr);
  if (call.shapes_only) return {};

  decode::PixelRequest request;
  request.window = {0, 0, height, width};
  request.fast_dct = (*call.numbers)[1] != 0;
  request.jpeg_channels = channels;
  request.is_strict = true;
  decode::Pixels pixels;
  DATAOPS_RETURN_IF_ERROR(Declined(call, reader->Read(request, &pixels)));
  call.blocks.push_back(pixels.block);
  // Grey is repeated, and alpha is passed over.
  const Dims strides = {static_cast<int64_t>(pixels.stride), pixels.channels, pixels.channels > 2};
  *result = Value::Over(DType::kUint8, shape, reinterpret_cast<char*>(pixels.first), strides);
  return {};
}

struct Sound {
  int64_t channels = 0;
  const char* rate = nullptr;  // An int32.
  std::string_view samples;
};

// 16-bit PCM, with the data right behind the format or behind one list of tags.
Status OpenWav(const Call& call, Sound* sound) {
  std::string_view bytes;
  DATAOPS_RETURN_IF_ERROR(call.OneString(0, &bytes));
  const auto at = [&](size_t offset, auto type) -> uint64_t {
    return Load<decltype(type)>(bytes.data() + offset);
  };
  const Status unusual(Code::kUnimplemented, "a WAV file is unusual");
  if (bytes.size() < 44 || bytes.size() >= 1u << 31 || bytes.substr(0, 4) != "RIFF" ||
      bytes.substr(8, 12) != std::string_view("WAVEfmt \x10\0\0\0", 12))
    return unusual;
  const uint64_t channels = at(22, uint16_t()), rate = at(24, uint32_t());
  size_t data = 36;
  if (bytes.substr(data, 4) == "LIST") data += 8 + at(40, uint32_t());
  if (at(20, uint16_t()) != 1 || channels == 0 || rate == 0 ||
      at(28, uint32_t()) != 2 * channels * rate || at(32, uint16_t()) != 2 * channels ||
      at(34, uint16_t()) != 16 || data + 8 > bytes.size() || bytes.substr(data, 4) != "data" ||
      at(data + 4, uint32_t()) != bytes.size() - data - 8 ||
      (bytes.size() - data - 8) % (2 * channels) != 0)
    return unusual;
  *sound = {static_cast<int64_t>(channels), bytes.data() + 24, bytes.substr(data + 8)};
  return {};
}

// As int16. The number is the channels, or -1 for the file's own.
Status WavSamples(Call& call, Value* result) {
  Sound sound;
  DATAOPS_RETURN_IF_ERROR(OpenWav(call, &sound));
  const int64_t asked = (*call.numbers)[0], channels = asked == -1 ? sound.channels : asked;
  if (channels < 1 || (channels > sound.channels && sound.channels != 1))
    return call.Decline("the file has too few channels");
  Shape shape;
  const int64_t length = sound.samples.size() / 2 / sound.channels;
  DATAOPS_RETURN_IF_ERROR(call.ToShape({length, channels}, &shape));
  const Dims strides = {2 * sound.channels, sound.channels > 1 ? 2 : 0};
  *result = Value::Over(DType::kInt16, shape, sound.samples.data(), strides);
  return {};
}

Status WavRate(Call& call, Value* result) {
  Sound sound;
  DATAOPS_RETURN_IF_ERROR(OpenWav(call, &sound));
  *result = Value::Over(DType::kInt32, {}, sound.rate);
  return {};
}

}  // namespace

const std::vector<Operator>& DecodingOperators() {
  static const auto& operators = *new std::vector<Operator>{
      {"decode_image", 1, 2, DecodeImage}, {"decode_raw", 1, 1, DecodeRaw},
      {"parse_tensor", 1, 1, ParseTensor}, {"wav_rate", 1, 0, WavRate},
      {"wav_samples", 1, 1, WavSamples},
  };
  return operators;
}

}  // namespace dataops::fusion
