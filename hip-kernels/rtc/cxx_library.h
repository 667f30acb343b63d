// The parts of the C++ library that kernels use, for hiprtc, which has none.
#pragma once

namespace std {

using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;
using ::intptr_t, ::uintptr_t, ::intmax_t, ::uintmax_t, ::ptrdiff_t, ::size_t, ::memcpy, ::memset, ::printf;
typedef decltype(nullptr) nullptr_t;
enum class byte : unsigned char {};

using ::abs, ::fabs, ::fabsf, ::fmin, ::fminf, ::fmax, ::fmaxf, ::fma, ::fmaf, ::fmod, ::fmodf, ::remainder, ::copysign;
using ::sqrt, ::sqrtf, ::cbrt, ::hypot, ::pow, ::powf, ::exp, ::expf, ::exp2, ::exp2f, ::expm1, ::ldexp, ::frexp, ::modf;
using ::log, ::logf, ::log2, ::log2f, ::log10, ::log1p, ::erf, ::erff, ::erfc, ::lgamma, ::tgamma, ::nextafter;
using ::sin, ::sinf, ::cos, ::cosf, ::tan, ::asin, ::acos, ::atan, ::atan2, ::sinh, ::cosh, ::tanh, ::tanhf;
using ::asinh, ::acosh, ::atanh, ::ceil, ::ceilf, ::floor, ::floorf, ::trunc, ::round, ::roundf, ::rint, ::nearbyint;
using ::lround, ::llround, ::lrint, ::llrint, ::isnan, ::isinf, ::isfinite, ::signbit;

// ---- <type_traits> ----

template <typename T, T VALUE> struct integral_constant {
    typedef T value_type;
    typedef integral_constant type;
    static constexpr T value = VALUE;
    constexpr operator T() const { return VALUE; }
    constexpr T operator()() const { return VALUE; }
};
template <bool VALUE> using bool_constant = integral_constant<bool, VALUE>;
typedef bool_constant<true> true_type;
typedef bool_constant<false> false_type;
template <typename...> using void_t = void;
template <typename T> T&& declval();

template <bool, typename T = void> struct enable_if {};
template <typename T> struct enable_if<true, T> { typedef T type; };
template <bool IF, typename T = void> using enable_if_t = typename enable_if<IF, T>::type;
template <bool, typename T, typename> struct conditional { typedef T type; };
template <typename T, typename F> struct conditional<false, T, F> { typedef F type; };
template <bool IF, typename T, typename F> using conditional_t = typename conditional<IF, T, F>::type;

#define WARPFIT_PROPERTY(name, ...)                                       \
    template <typename T> struct name : bool_constant<(__VA_ARGS__)> {}; \
    template <typename T> inline constexpr bool name##_v = name<T>::value;
#define WARPFIT_BUILT_IN(name) WARPFIT_PROPERTY(name, __##name(T))
WARPFIT_BUILT_IN(is_void) WARPFIT_BUILT_IN(is_integral) WARPFIT_BUILT_IN(is_floating_point) WARPFIT_BUILT_IN(is_arithmetic)
WARPFIT_BUILT_IN(is_signed) WARPFIT_BUILT_IN(is_unsigned) WARPFIT_BUILT_IN(is_scalar) WARPFIT_BUILT_IN(is_fundamental)
WARPFIT_BUILT_IN(is_pointer) WARPFIT_BUILT_IN(is_reference) WARPFIT_BUILT_IN(is_array) WARPFIT_BUILT_IN(is_enum)
WARPFIT_BUILT_IN(is_class) WARPFIT_BUILT_IN(is_empty) WARPFIT_BUILT_IN(is_const) WARPFIT_BUILT_IN(is_volatile)
WARPFIT_BUILT_IN(is_trivial) WARPFIT_BUILT_IN(is_trivially_copyable) WARPFIT_BUILT_IN(is_standard_layout)
WARPFIT_BUILT_IN(is_trivially_constructible) WARPFIT_BUILT_IN(is_lvalue_reference)
WARPFIT_PROPERTY(negation, !T::value)
#undef WARPFIT_BUILT_IN
#undef WARPFIT_PROPERTY

#define WARPFIT_RELATION(name)                                                      \
    template <typename A, typename B> struct name : bool_constant<__##name(A, B)> {}; \
    template <typename A, typename B> inline constexpr bool name##_v = name<A, B>::value;
WARPFIT_RELATION(is_same) WARPFIT_RELATION(is_convertible) WARPFIT_RELATION(is_base_of)
#undef WARPFIT_RELATION

template <typename... Each> struct conjunction : bool_constant<(Each::value && ...)> {};
template <typename... Each> struct disjunction : bool_constant<(Each::value || ...)> {};
template <typename... Each> inline constexpr bool conjunction_v = conjunction<Each...>::value;
template <typename... Each> inline constexpr bool disjunction_v = disjunction<Each...>::value;

#define WARPFIT_CHANGE(name, result)                           \
    template <typename T> struct name { typedef result type; }; \
    template <typename T> using name##_t = typename name<T>::type;
#define WARPFIT_BUILT_IN(name) WARPFIT_CHANGE(name, __##name(T))
WARPFIT_BUILT_IN(remove_const) WARPFIT_BUILT_IN(remove_volatile) WARPFIT_BUILT_IN(remove_cv) WARPFIT_BUILT_IN(remove_cvref)
WARPFIT_BUILT_IN(remove_pointer) WARPFIT_BUILT_IN(remove_extent) WARPFIT_BUILT_IN(add_pointer) WARPFIT_BUILT_IN(decay)
WARPFIT_BUILT_IN(make_signed) WARPFIT_BUILT_IN(make_unsigned) WARPFIT_BUILT_IN(underlying_type)
WARPFIT_CHANGE(remove_reference, __remove_reference_t(T)) WARPFIT_CHANGE(add_const, const T) WARPFIT_CHANGE(type_identity, T)
#undef WARPFIT_BUILT_IN
#undef WARPFIT_CHANGE

template <typename A, typename B> struct common_type { typedef decay_t<decltype(true ? declval<A>() : declval<B>())> type; };
template <typename A, typename B> using common_type_t = typename common_type<A, B>::type;

// ---- <utility>, <algorithm>, <array>, <bit> ----

template <typename T> constexpr remove_reference_t<T>&& move(T&& value) { return static_cast<remove_reference_t<T>&&>(value); }
template <typename T> constexpr T&& forward(remove_reference_t<T>& value) { return static_cast<T&&>(value); }
template <typename T> constexpr void swap(T& a, T& b) {
    T first = std::move(a);
    a = std::move(b);
    b = std::move(first);
}
template <typename T> constexpr const T& min(const T& a, const T& b) { return b < a ? b : a; }
template <typename T> constexpr const T& max(const T& a, const T& b) { return a < b ? b : a; }
template <typename T> constexpr const T& clamp(const T& x, const T& low, const T& high) { return std::min(std::max(x, low), high); }
template <typename To, typename From> constexpr To bit_cast(const From& from) { return __builtin_bit_cast(To, from); }

template <typename A, typename B> struct pair {
    A first;
    B second;
    constexpr pair() : first(), second() {}
    constexpr pair(const A& a, const B& b) : first(a), second(b) {}
};
template <typename A, typename B> constexpr pair<A, B> make_pair(A a, B b) { return {a, b}; }

template <typename T, T... EACH> struct integer_sequence {
    static constexpr size_t size() { return sizeof...(EACH); }
};
template <size_t... EACH> using index_sequence = integer_sequence<size_t, EACH...>;
template <typename T, T COUNT> using make_integer_sequence = __make_integer_seq<integer_sequence, T, COUNT>;
template <size_t COUNT> using make_index_sequence = make_integer_sequence<size_t, COUNT>;

template <typename T> class initializer_list {
    const T* first = nullptr;
    size_t count = 0;

public:
    constexpr size_t size() const { return count; }
    constexpr const T* begin() const { return first; }
    constexpr const T* end() const { return first + count; }
};

template <typename T, size_t COUNT> struct array {
    typedef T value_type;
    T elements[COUNT];
    static constexpr size_t size() { return COUNT; }
    constexpr void fill(const T& value) { for (T& element : elements) element = value; }
#define WARPFIT_ACCESS(qualifier)                                                      \
    constexpr qualifier T& operator[](size_t at) qualifier { return elements[at]; }    \
    constexpr qualifier T* data() qualifier { return elements; }                       \
    constexpr qualifier T* begin() qualifier { return elements; }                      \
    constexpr qualifier T* end() qualifier { return elements + COUNT; }
    WARPFIT_ACCESS() WARPFIT_ACCESS(const)
#undef WARPFIT_ACCESS
};

// ---- <limits> ----

template <typename T> struct numeric_limits {
    static constexpr bool is_specialized = is_integral_v<T>, is_integer = is_specialized, is_exact = is_specialized;
    static constexpr bool is_signed = is_signed_v<T>, has_infinity = false, has_quiet_NaN = false;
    static constexpr int radix = 2, digits = is_same_v<T, bool> ? 1 : 8 * sizeof(T) - is_signed;
    static constexpr T max() { if constexpr (is_integer) return ~0ull >> (64 - digits); else return T(); }
    static constexpr T min() { if constexpr (is_signed) return -max() - 1; else return T(); }
    static constexpr T lowest() { return min(); }
    static constexpr T epsilon() { return T(); }
    static constexpr T infinity() { return T(); }
    static constexpr T quiet_NaN() { return T(); }
};
template <typename T> struct numeric_limits<const T> : numeric_limits<T> {};

#define WARPFIT_LIMITS(T, PREFIX)                                                                    \
    template <> struct numeric_limits<T> {                                                           \
        static constexpr bool is_specialized = true, is_integer = false, is_exact = false;           \
        static constexpr bool is_signed = true, has_infinity = true, has_quiet_NaN = true;           \
        static constexpr int radix = 2, digits = PREFIX##_MANT_DIG__;                                \
        static constexpr int min_exponent = PREFIX##_MIN_EXP__, max_exponent = PREFIX##_MAX_EXP__;   \
        static constexpr T max() { return PREFIX##_MAX__; }                                          \
        static constexpr T min() { return PREFIX##_MIN__; }                                          \
        static constexpr T denorm_min() { return PREFIX##_DENORM_MIN__; }                            \
        static constexpr T lowest() { return -max(); }                                               \
        static constexpr T epsilon() { return PREFIX##_EPSILON__; }                                  \
        static constexpr T infinity() { return __builtin_inff(); }                                   \
        static constexpr T quiet_NaN() { return __builtin_nanf(""); }                                \
    };
WARPFIT_LIMITS(float, __FLT)
WARPFIT_LIMITS(double, __DBL)
#undef WARPFIT_LIMITS

}  // namespace std
