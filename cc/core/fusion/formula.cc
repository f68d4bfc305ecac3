#include "cc/core/fusion/formula.h"

#include <algorithm>
#include <sstream>
#include <tuple>
#include <utility>

namespace dataops::fusion {

Status Formula::Parse(const std::vector<std::string>& lines, size_t inputs, Formula* formula) {
  formula->inputs_ = inputs;
  formula->lines_.clear();
  for (const std::string& text : lines) {
    Line line;
    std::istringstream words(text);
    std::string name, colon;
    words >> name;
    const auto look_in = [&](const std::vector<Operator>& table, Takes takes) {
      for (const Operator& op : table) {
        if (op.name == name) std::tie(line.op, line.takes) = std::pair(&op, takes);
      }
    };
    for (const auto table : {LayoutOperators, ArithmeticOperators, ResizeOperators})
      look_in(table(), Takes::kNumbers);
    for (const auto table : {DecodingOperators, FeatureOperators}) look_in(table(), Takes::kText);
    look_in(BranchOperators(), Takes::kAnything);
    for (size_t input; words >> input;) line.inputs.push_back(input);
    words.clear();
    words >> colon;
    for (int64_t number; words >> number;) line.numbers.push_back(number);
    const auto fits = [](size_t count, int wanted) {
      return wanted == Operator::kAny || count == static_cast<size_t>(wanted);
    };
    if (line.op == nullptr || colon != ":" || !words.eof() || line.inputs.empty() ||
        !fits(line.inputs.size(), line.op->inputs) ||
        !fits(line.numbers.size(), line.op->numbers) ||
        *std::max_element(line.inputs.begin(), line.inputs.end()) >= formula->values())
      return Error(Code::kInvalidArgument, "'", text, "' is not a line of a formula");
    formula->lines_.push_back(std::move(line));
  }
  return {};
}

std::vector<bool> Formula::NeededFor(const std::vector<size_t>& wanted) const {
  std::vector<bool> needed(values());
  for (const size_t value : wanted) needed[value] = true;
  for (size_t i = lines_.size(); i-- > 0;) {
    const Line& line = lines_[i];
    const bool needs_all = needed[inputs_ + i] && !line.op->reads_only_shapes;
    for (size_t j = 0; j < line.inputs.size(); ++j) {
      if (needs_all || j >= line.op->first_argument) needed[line.inputs[j]] = true;
    }
  }
  return needed;
}

Evaluator::Evaluator(const Formula& formula, const std::vector<bool>& needed)
    : formula_(formula), needed_(needed), values_(formula.values()) {}

Status Evaluator::Run() {
  call_.blocks.clear();
  call_.writer.Forget();
  for (size_t number = formula_.inputs_; number < values_.size(); ++number) {
    const Formula::Line& line = formula_.lines_[number - formula_.inputs_];
    call_.name = line.op->name;
    call_.numbers = &line.numbers;
    call_.shapes_only = !needed_[number];
    call_.inputs.clear();
    for (const size_t input : line.inputs) call_.inputs.push_back(&values_[input]);
    const auto any = [&](auto holds) {
      return line.takes != Formula::Takes::kAnything &&
             std::any_of(call_.inputs.begin(), call_.inputs.end(), holds);
    };
    const bool takes_text = line.takes == Formula::Takes::kText;
    if (any([](const Value* input) { return input->is_absent; })) {
      values_[number].is_absent = true;
    } else if (any([&](const Value* input) { return input->is_text != takes_text; })) {
      return call_.Decline("an input's type is wrong");
    } else {
      DATAOPS_RETURN_IF_ERROR(line.op->apply(call_, &values_[number]));
    }
  }
  return {};
}

Status Evaluator::Write(size_t number, char* out) {
  const Value& value = values_[number];
  if (value.is_text || value.is_absent || !needed_[number])
    return Error(Code::kInvalidArgument, "value ", number, " of a formula has no numbers");
  return call_.writer.Write(value, out);
}

}  // namespace dataops::fusion
