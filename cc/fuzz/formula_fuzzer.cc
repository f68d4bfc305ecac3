// Evaluates random formulas on damaged records and sounds. Most lines are declined, so a formula
// grows by the lines that are not.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>
#include <deque>

#include "cc/core/fusion/formula.h"

namespace dataops::fusion {
namespace {

using namespace std::string_literals;

constexpr int64_t kMostFuzzedElements = 1 << 12;

std::string Field(char tag, const std::string& bytes) {
  return std::string{tag, static_cast<char>(bytes.size())} + bytes;
}

std::string PickText(FuzzedDataProvider& input) {
  const std::string bytes = "twenty-four bytes long..";
  const std::string wav =
      "RIFF\x3c\0\0\0WAVEfmt \x10\0\0\0\1\0\2\0\1\0\0\0\4\0\0\0\4\0\x10\0data\x18\0\0\0"s + bytes;
  const std::string tensor =
      "\x08\x01\x12\x08\x12\x02\x08\x02\x12\x02\x08\x03"s + Field(0x22, bytes);
  const auto map = [](char tag, const std::string& value) {
    return Field(tag, Field(0x0a, Field(0x0a, "k") + Field(0x12, value)));
  };
  const std::string strings = Field(0x0a, Field(0x0a, bytes)), step = Field(0x0a, strings);
  std::string text = input.PickValueInArray({bytes, wav, tensor, map(0x0a, strings),
                                             map(0x0a, Field(0x12, Field(0x0a, bytes))),
                                             map(0x12, step + step + step)});
  for (int changes = input.ConsumeIntegralInRange(-3, 2); changes > 0; --changes)
    text[input.ConsumeIntegralInRange<size_t>(0, text.size() - 1)] = input.ConsumeIntegral<char>();
  if (input.ConsumeIntegralInRange(0, 7) == 7)
    text.resize(input.ConsumeIntegralInRange<size_t>(0, text.size()));
  return text;
}

int64_t PickNumber(FuzzedDataProvider& input) {
  return input.PickValueInArray<int64_t>({0, 0, 1, 1, 1, 2, 2, 3, 4, 6, 9, -1, -1, -2, INT64_MIN});
}

std::string PickLine(FuzzedDataProvider& input, size_t values) {
  const std::vector<Operator>& table = input.PickValueInArray(
      {&DecodingOperators, &FeatureOperators, &BranchOperators, &LayoutOperators, &LayoutOperators,
       &ArithmeticOperators, &ResizeOperators})();
  const Operator& op = table[input.ConsumeIntegralInRange<size_t>(0, table.size() - 1)];
  const auto count = [&](int wanted) {
    return wanted == Operator::kAny ? input.ConsumeIntegralInRange(1, 3) : wanted;
  };
  std::string line(op.name);
  for (int i = count(op.inputs); i > 0; --i) {
    const size_t any = input.ConsumeIntegralInRange<size_t>(0, values - 1);
    line += " " + std::to_string(input.ConsumeBool() ? any : values - 1);
  }
  line += " :";
  for (int i = count(op.numbers); i > 0; --i) line += " " + std::to_string(PickNumber(input));
  return line;
}

// Without `writes` it only finds the shapes, as the kernel does before it allocates.
bool Evaluate(const std::vector<std::string>& lines, const std::vector<Value>& inputs,
              bool writes) {
  Formula formula;
  if (!Formula::Parse(lines, inputs.size(), &formula).ok()) std::abort();
  const std::vector<bool> needed =
      writes ? std::vector<bool>(formula.values(), true) : formula.NeededFor({});
  Evaluator evaluator(formula, needed);
  for (size_t i = 0; i < inputs.size(); ++i) evaluator[i] = inputs[i];
  if (!evaluator.Run().ok()) return false;
  const Value& last = evaluator[formula.values() - 1];
  if (last.shape.elements() > kMostFuzzedElements) return false;
  if (!writes || last.is_text || last.is_absent) return true;
  std::vector<char> out(last.shape.elements() * last.width());
  return evaluator.Write(formula.values() - 1, out.data()).ok();
}

void Fuzz(FuzzedDataProvider& input) {
  // A copy of exactly the text's size, so that a read past it is caught.
  const std::string text = PickText(input);
  const std::vector<char> exact(text.begin(), text.end());
  std::vector<Value> inputs = {Value::Text({}, {{exact.data(), exact.size()}}),
                               Value::Text({}, {"k"})};
  std::deque<std::vector<int64_t>> stored;
  for (const Shape& shape : {Shape{}, Shape{1, {1}}, Shape{1, {2}}, Shape{1, {2}}, Shape{2, {2, 2}},
                             Shape{2, {3, 4}}, Shape{4, {1, 3, 2, 5}}}) {
    std::vector<int64_t>& numbers = stored.emplace_back(shape.elements());
    for (size_t i = 0; i < numbers.size() && i < 4; ++i) numbers[i] = PickNumber(input);
    inputs.push_back(Value::Over(DType::kInt64, shape, reinterpret_cast<char*>(numbers.data())));
  }
  std::vector<std::string> lines;
  while (input.remaining_bytes() > 0 && lines.size() < 12) {
    lines.push_back(PickLine(input, inputs.size() + lines.size()));
    if (!Evaluate(lines, inputs, false) || !Evaluate(lines, inputs, true)) lines.pop_back();
  }
}

}  // namespace
}  // namespace dataops::fusion

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  dataops::fusion::Fuzz(input);
  return 0;
}
