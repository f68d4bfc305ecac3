#include "cc/core/fusion/loops.h"

#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <type_traits>

#include "cc/core/base/bytes.h"
#include "cc/core/decode/half_floats.h"
#include "cc/core/fusion/wide_vectors.h"

namespace dataops::fusion {
namespace {

// A bool is read as a byte, of which any value is defined.
template <typename T>
T At(const char* values, size_t index) {
  if constexpr (std::is_same_v<T, bool>) {
    return values[index] != 0;
  } else {
    return Load<T>(values + index * sizeof(T));
  }
}

template <typename Function>
bool Fill(size_t count, char* out, Function function) {
  return WithWideVectors([=] {
    for (size_t i = 0; i < count; ++i) {
      const auto value = function(i);
      std::memcpy(out + i * sizeof value, &value, sizeof value);
    }
    return true;
  });
}

template <typename T, auto kFunction>
bool Unary(const char* const* in, size_t count, char* out) {
  return Fill(count, out, [x = in[0]](size_t i) { return kFunction(At<T>(x, i)); });
}

template <typename T, typename Function>
bool Binary(const char* const* in, size_t count, char* out) {
  return Fill(count, out,
              [x = in[0], y = in[1]](size_t i) { return Function()(At<T>(x, i), At<T>(y, i)); });
}

template <typename T>
bool Choose(const char* const* in, size_t count, char* out) {
  return Fill(count, out, [condition = in[0], x = in[1], y = in[2]](size_t i) {
    const T yes = At<T>(x, i), no = At<T>(y, i);
    return condition[i] != 0 ? yes : no;
  });
}

template <typename From, typename To>
bool Convert(const char* const* in, size_t count, char* out) {
  const char* const x = in[0];
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    constexpr From kBelow = static_cast<From>(std::numeric_limits<To>::min()) - 1;
    constexpr From kAbove = static_cast<From>(std::numeric_limits<To>::max()) + 1;
    int fits = 1;
    for (size_t i = 0; i < count; ++i)  // With no branch, so that it is vectorised.
      fits &= int{At<From>(x, i) > kBelow} & int{At<From>(x, i) < kAbove};
    if (!fits) return false;
  }
  return Fill(count, out, [x](size_t i) { return static_cast<To>(At<From>(x, i)); });
}

uint32_t FromBfloat16(uint16_t bits) { return uint32_t{bits} << 16; }

uint32_t FromFloat16(uint16_t half) {
  constexpr uint32_t kExponent = 0x7c00 << 13, kRebias = 112 << 23, kSmallestNormal = 113 << 23;
  const uint32_t size = (half & 0x7fffu) << 13, exponent = size & kExponent;
  // A subnormal is what is left of a normal number without its leading one.
  const uint32_t with_one = size + kSmallestNormal;
  const float subnormal = Load<float>(&with_one) - 0x1p-14f;
  const uint32_t other = size + kRebias + decode::SelectBits(exponent == kExponent, kRebias, 0);
  return decode::SelectBits(exponent == 0, Load<uint32_t>(&subnormal), other) | (half & 0x8000u)
                                                                                    << 16;
}

template <typename From>
LoopFunction CastFrom(DType to) {
  switch (to) {
    case DType::kBool:
      return Convert<From, bool>;
    case DType::kUint8:
      return Convert<From, uint8_t>;
    case DType::kInt32:
      return Convert<From, int32_t>;
    case DType::kInt64:
      return Convert<From, int64_t>;
    case DType::kFloat32:
      return Convert<From, float>;
    case DType::kFloat64:
      return Convert<From, double>;
    default:
      return nullptr;
  }
}

LoopFunction CastFunction(DType from, DType to) {
  const bool widens = to == DType::kFloat32;
  switch (from) {
    case DType::kBool:
      return CastFrom<bool>(to);
    case DType::kInt8:
      return CastFrom<int8_t>(to);
    case DType::kInt16:
      return CastFrom<int16_t>(to);
    case DType::kInt32:
      return CastFrom<int32_t>(to);
    case DType::kInt64:
      return CastFrom<int64_t>(to);
    case DType::kUint8:
      return CastFrom<uint8_t>(to);
    case DType::kUint16:
      return CastFrom<uint16_t>(to);
    case DType::kFloat16:
      return widens ? Unary<uint16_t, FromFloat16> : nullptr;
    case DType::kBfloat16:
      return widens ? Unary<uint16_t, FromBfloat16> : nullptr;
    case DType::kFloat32:
      if (to == DType::kFloat16) return Unary<float, decode::ToFloat16>;
      return to == DType::kBfloat16 ? Unary<float, decode::ToBfloat16> : CastFrom<float>(to);
    case DType::kFloat64:
      return CastFrom<double>(to);
    default:
      return nullptr;
  }
}

// Integers wrap around, which C++ defines only without a sign.
template <typename Function>
struct Wrapping {
  template <typename T>
  T operator()(T x, T y) const {
    if constexpr (std::is_integral_v<T>) {
      using Unsigned = std::make_unsigned_t<T>;
      return static_cast<T>(Function()(static_cast<Unsigned>(x), static_cast<Unsigned>(y)));
    } else {
      return Function()(x, y);
    }
  }
};

// A NaN on either side is the result.
template <typename Order>
struct Extreme {
  template <typename T>
  T operator()(T x, T y) const {
    const T chosen = Order()(x, y) ? x : y;
    return x != x ? x : chosen;
  }
};

template <typename T>
struct OfFloat {
  static T Abs(T x) { return std::abs(x); }
  static T Negative(T x) { return -x; }
  static T Square(T x) { return x * x; }
  static bool IsNan(T x) { return x != x; }
};

template <typename T>
Loop ArithmeticLoop(std::string_view name, DType dtype) {
  if (name == "add") return {Binary<T, Wrapping<std::plus<>>>, 2, dtype};
  if (name == "subtract") return {Binary<T, Wrapping<std::minus<>>>, 2, dtype};
  if (name == "multiply") return {Binary<T, Wrapping<std::multiplies<>>>, 2, dtype};
  if (name == "maximum") return {Binary<T, Extreme<std::greater<>>>, 2, dtype};
  if (name == "minimum") return {Binary<T, Extreme<std::less<>>>, 2, dtype};
  if (name == "equal") return {Binary<T, std::equal_to<>>, 2, DType::kBool};
  if (name == "not_equal") return {Binary<T, std::not_equal_to<>>, 2, DType::kBool};
  if (name == "less") return {Binary<T, std::less<>>, 2, DType::kBool};
  if (name == "less_equal") return {Binary<T, std::less_equal<>>, 2, DType::kBool};
  if (name == "where") return {Choose<T>, 3, dtype};
  if constexpr (std::is_floating_point_v<T>) {
    if (name == "divide") return {Binary<T, std::divides<>>, 2, dtype};
    if (name == "abs") return {Unary<T, OfFloat<T>::Abs>, 1, dtype};
    if (name == "negative") return {Unary<T, OfFloat<T>::Negative>, 1, dtype};
    if (name == "square") return {Unary<T, OfFloat<T>::Square>, 1, dtype};
    if (name == "is_nan") return {Unary<T, OfFloat<T>::IsNan>, 1, DType::kBool};
  }
  return {};
}

}  // namespace

void Magnitudes(const float* pairs, size_t count, float* out) {
  for (size_t i = 0; i < count; ++i) {
    // A double holds any square. Only an infinity beside a NaN needs the library's care.
    const double x = pairs[2 * i], y = pairs[2 * i + 1], square = x * x + y * y;
    out[i] = square >= 0 ? std::sqrt(square) : std::hypot(x, y);
  }
}

Loop CastLoop(DType from, DType to) { return {CastFunction(from, to), 1, to}; }

Loop LoopNamed(std::string_view name, DType dtype) {
  switch (dtype) {
    case DType::kUint8:
      return ArithmeticLoop<uint8_t>(name, dtype);
    case DType::kInt32:
      return ArithmeticLoop<int32_t>(name, dtype);
    case DType::kInt64:
      return ArithmeticLoop<int64_t>(name, dtype);
    case DType::kFloat32:
      return ArithmeticLoop<float>(name, dtype);
    case DType::kFloat64:
      return ArithmeticLoop<double>(name, dtype);
    default:
      return {};
  }
}

}  // namespace dataops::fusion
