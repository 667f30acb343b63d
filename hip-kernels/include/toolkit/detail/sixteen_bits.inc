// A 16-bit floating-point type, its pair, and their functions. It is included once for each format.
//
// A float has over twice the digits of either, so +, -, *, / and sqrt lose nothing by going through it.
// WARPFIT_FORMAT codes the bits, WARPFIT_TYPE(suffix) names a type, and WARPFIT_NAME(prefix, suffix) a function.

#define WARPFIT_T WARPFIT_TYPE()
#define WARPFIT_T2 WARPFIT_TYPE(2)
#define WARPFIT_RAW WARPFIT_TYPE(_raw)
#define WARPFIT_RAW2 WARPFIT_TYPE(2_raw)

// ---- The types ----

struct alignas(2) WARPFIT_RAW { unsigned short x; };
struct alignas(4) WARPFIT_RAW2 { unsigned short x, y; };

struct alignas(2) WARPFIT_T {
    typedef WARPFIT_FORMAT Format;

    WARPFIT_T() = default;
    WARPFIT_BOTH constexpr WARPFIT_T(const WARPFIT_RAW& raw) : __x(raw.x) {}
    template <typename Other, int = Other::Format::FRACTION_BITS>
    WARPFIT_BOTH explicit WARPFIT_T(Other other) : WARPFIT_T((float)other) {}
    WARPFIT_BOTH operator WARPFIT_RAW() const { return {__x}; }
    WARPFIT_BOTH operator WARPFIT_RAW() const volatile { return {__x}; }
    WARPFIT_BOTH WARPFIT_T& operator=(const WARPFIT_RAW& raw) { return __x = raw.x, *this; }
    WARPFIT_BOTH void operator=(const WARPFIT_RAW& raw) volatile { __x = raw.x; }
    WARPFIT_BOTH operator float() const { return Format::decode(__x); }
    WARPFIT_BOTH constexpr operator bool() const { return (__x & 0x7fff) != 0; }

#define WARPFIT_FROM(Number)                                                            \
    WARPFIT_BOTH WARPFIT_T(Number x) : __x(Format::encode(warpfit_cuda::to_odd(x))) {} \
    WARPFIT_BOTH WARPFIT_T& operator=(Number x) { return *this = WARPFIT_T(x); }
#define WARPFIT_TO(Integer) \
    WARPFIT_BOTH operator Integer() const { return warpfit_cuda::to_integer<Integer>(Format::decode(__x)); }
    WARPFIT_FROM(float) WARPFIT_FROM(double) WARPFIT_EACH_INTEGER(WARPFIT_FROM)
    WARPFIT_TO(char) WARPFIT_TO(signed char) WARPFIT_TO(unsigned char) WARPFIT_EACH_INTEGER(WARPFIT_TO)
#undef WARPFIT_TO
#undef WARPFIT_FROM

    unsigned short __x;
};

struct alignas(4) WARPFIT_T2 {
    WARPFIT_T x, y;

    WARPFIT_T2() = default;
    WARPFIT_BOTH constexpr WARPFIT_T2(const WARPFIT_T& low, const WARPFIT_T& high) : x(low), y(high) {}
    WARPFIT_BOTH WARPFIT_T2(const WARPFIT_RAW2& raw) : x(WARPFIT_RAW{raw.x}), y(WARPFIT_RAW{raw.y}) {}
    WARPFIT_BOTH operator WARPFIT_RAW2() const { return {x.__x, y.__x}; }
};

// clang's math templates ask this of each argument, and cannot choose among so many conversions.
template <> struct __hip::__numeric_type<WARPFIT_T> {
    typedef void type;
    static const bool value = false;
};

namespace std {

template <> class numeric_limits<WARPFIT_T> {
    static constexpr int FRACTION = WARPFIT_FORMAT::FRACTION_BITS, INFINITE = 0x7fff >> FRACTION << FRACTION;
    static constexpr WARPFIT_T of(int bits) { return WARPFIT_RAW{(unsigned short)bits}; }

public:
    static constexpr bool is_specialized = true, is_signed = true, is_integer = false, is_exact = false;
    static constexpr bool has_infinity = true, has_quiet_NaN = true;
    static constexpr int radix = 2, digits = FRACTION + 1;
    static constexpr WARPFIT_T denorm_min() { return of(1); }
    static constexpr WARPFIT_T min() { return of(1 << FRACTION); }
    static constexpr WARPFIT_T max() { return of(INFINITE - 1); }
    static constexpr WARPFIT_T lowest() { return of(0x8000 | (INFINITE - 1)); }
    static constexpr WARPFIT_T epsilon() { return of(((0x3fff >> FRACTION) - FRACTION) << FRACTION); }
    static constexpr WARPFIT_T infinity() { return of(INFINITE); }
    static constexpr WARPFIT_T quiet_NaN() { return of(0x7fff); }
};

}  // namespace std

// Each is chosen over HIP's function of the same name, which has HIP's type.
#define WARPFIT_FUNCTION(Result, head, ...) WARPFIT_BOTH Result head WARPFIT_PREFERRED { return __VA_ARGS__; }
#define WARPFIT_ON_DEVICE(Result, head, ...) WARPFIT_DEVICE Result head WARPFIT_PREFERRED { return __VA_ARGS__; }

// ---- Conversions ----

WARPFIT_FUNCTION(WARPFIT_T, WARPFIT_NAME(__ushort_as_, )(unsigned short bits), WARPFIT_RAW{bits})
WARPFIT_FUNCTION(WARPFIT_T, WARPFIT_NAME(__short_as_, )(short bits), WARPFIT_RAW{(unsigned short)bits})
WARPFIT_FUNCTION(unsigned short, WARPFIT_NAME(__, _as_ushort)(WARPFIT_T a), a.__x)
WARPFIT_FUNCTION(short, WARPFIT_NAME(__, _as_short)(WARPFIT_T a), a.__x)
WARPFIT_FUNCTION(WARPFIT_T, WARPFIT_NAME(__float2, )(float x), x)
WARPFIT_FUNCTION(WARPFIT_T, WARPFIT_NAME(__double2, )(double x), x)
WARPFIT_FUNCTION(float, WARPFIT_NAME(__, 2float)(WARPFIT_T a), a)
WARPFIT_FUNCTION(signed char, WARPFIT_NAME(__, 2char_rz)(WARPFIT_T a), a)
WARPFIT_FUNCTION(unsigned char, WARPFIT_NAME(__, 2uchar_rz)(WARPFIT_T a), a)

namespace warpfit_cuda {

// Neighbours in magnitude are neighbours in their bits, from zero to infinity.
WARPFIT_BOTH WARPFIT_T WARPFIT_NAME(to_, )(float x, Rounding mode) {
    WARPFIT_T nearest = x;
    const float gained = __builtin_fabsf((float)nearest) - __builtin_fabsf(x);
    if (mode == (x < 0 ? rd : ru)) {
        nearest.__x += gained < 0;
    } else if (mode != rn) {
        nearest.__x -= gained > 0;
    }
    return nearest;
}

}  // namespace warpfit_cuda

#define WARPFIT_FROM(word, Number, mode)                                   \
    WARPFIT_FUNCTION(WARPFIT_T, WARPFIT_NAME(__##word##2, _##mode)(Number x), \
                     warpfit_cuda::WARPFIT_NAME(to_, )(warpfit_cuda::to_odd(x), warpfit_cuda::mode))
#define WARPFIT_BETWEEN(word, Integer, mode)                                   \
    WARPFIT_FROM(word, Integer, mode)                                          \
    WARPFIT_FUNCTION(Integer, WARPFIT_NAME(__, 2##word##_##mode)(WARPFIT_T a), \
                     warpfit_cuda::to_integer<Integer>(a, warpfit_cuda::mode))
#define WARPFIT_ROUNDED(mode)                                                                         \
    WARPFIT_FROM(float, float, mode)                                                                  \
    WARPFIT_BETWEEN(short, short, mode) WARPFIT_BETWEEN(ushort, unsigned short, mode)                 \
    WARPFIT_BETWEEN(int, int, mode) WARPFIT_BETWEEN(uint, unsigned, mode)                             \
    WARPFIT_BETWEEN(ll, long long, mode) WARPFIT_BETWEEN(ull, unsigned long long, mode)
WARPFIT_ROUNDED(rn) WARPFIT_ROUNDED(rz) WARPFIT_ROUNDED(rd) WARPFIT_ROUNDED(ru)
#undef WARPFIT_ROUNDED
#undef WARPFIT_BETWEEN
#undef WARPFIT_FROM

WARPFIT_FUNCTION(WARPFIT_T2, WARPFIT_NAME(make_, 2)(WARPFIT_T a, WARPFIT_T b), {a, b})
WARPFIT_FUNCTION(WARPFIT_T2, WARPFIT_NAME(__halves2, 2)(WARPFIT_T a, WARPFIT_T b), {a, b})
WARPFIT_FUNCTION(WARPFIT_T2, WARPFIT_SPLAT(WARPFIT_T a), {a, a})
WARPFIT_FUNCTION(WARPFIT_T2, WARPFIT_NAME(__float2, 2_rn)(float x), {x, x})
WARPFIT_FUNCTION(WARPFIT_T2, WARPFIT_NAME(__floats2, 2_rn)(float x, float y), {x, y})
WARPFIT_FUNCTION(WARPFIT_T2, WARPFIT_NAME(__float22, 2_rn)(float2 v), {(float)v.x, (float)v.y})
WARPFIT_FUNCTION(float2, WARPFIT_NAME(__, 22float2)(WARPFIT_T2 a), make_float2(a.x, a.y))
WARPFIT_FUNCTION(float, __low2float(WARPFIT_T2 a), a.x)
WARPFIT_FUNCTION(float, __high2float(WARPFIT_T2 a), a.y)
WARPFIT_FUNCTION(WARPFIT_T, WARPFIT_NAME(__low2, )(WARPFIT_T2 a), a.x)
WARPFIT_FUNCTION(WARPFIT_T, WARPFIT_NAME(__high2, )(WARPFIT_T2 a), a.y)
WARPFIT_FUNCTION(WARPFIT_T2, WARPFIT_NAME(__low2, 2)(WARPFIT_T2 a), {a.x, a.x})
WARPFIT_FUNCTION(WARPFIT_T2, WARPFIT_NAME(__high2, 2)(WARPFIT_T2 a), {a.y, a.y})
WARPFIT_FUNCTION(WARPFIT_T2, WARPFIT_NAME(__lows2, 2)(WARPFIT_T2 a, WARPFIT_T2 b), {a.x, b.x})
WARPFIT_FUNCTION(WARPFIT_T2, WARPFIT_NAME(__highs2, 2)(WARPFIT_T2 a, WARPFIT_T2 b), {a.y, b.y})
WARPFIT_FUNCTION(WARPFIT_T2, __lowhigh2highlow(WARPFIT_T2 a), {a.y, a.x})

// ---- Arithmetic: each line makes the function of one value, and that of a pair ----

#define WARPFIT_OF_ONE(Where, name, pair, ...)                                      \
    Where(WARPFIT_T, name(WARPFIT_T one), [](float a) { return __VA_ARGS__; }(one)) \
    Where(WARPFIT_T2, pair(WARPFIT_T2 a), {name(a.x), name(a.y)})
#define WARPFIT_OF_TWO(name, pair, ...)                                                                          \
    WARPFIT_FUNCTION(WARPFIT_T, name(WARPFIT_T p, WARPFIT_T q), [](float a, float b) { return __VA_ARGS__; }(p, q)) \
    WARPFIT_FUNCTION(WARPFIT_T2, pair(WARPFIT_T2 a, WARPFIT_T2 b), {name(a.x, b.x), name(a.y, b.y)})
#define WARPFIT_FUSED(name, pair, ...)                                                         \
    WARPFIT_ON_DEVICE(WARPFIT_T, name(WARPFIT_T p, WARPFIT_T q, WARPFIT_T r),                  \
                      [](float a) { return __VA_ARGS__; }(WARPFIT_FORMAT::fma(p, q, r)))       \
    WARPFIT_ON_DEVICE(WARPFIT_T2, pair(WARPFIT_T2 a, WARPFIT_T2 b, WARPFIT_T2 c),              \
                      {name(a.x, b.x, c.x), name(a.y, b.y, c.y)})
#define WARPFIT_OPERATOR(T, op, name)                                                          \
    WARPFIT_BOTH T operator op(const T& a, const T& b) { return name(a, b); }                  \
    WARPFIT_BOTH T& operator op##=(T& a, const T& b) { return a = name(a, b); }
#define WARPFIT_ARITHMETIC(op, name)                                \
    WARPFIT_OF_TWO(name, name##2, a op b)                           \
    WARPFIT_OF_TWO(name##_rn, name##2_rn, ({ _Pragma("clang fp contract(off)") a op b; })) \
    WARPFIT_OF_TWO(name##_sat, name##2_sat, __saturatef(a op b))    \
    WARPFIT_OPERATOR(WARPFIT_T, op, name) WARPFIT_OPERATOR(WARPFIT_T2, op, name##2)
#define WARPFIT_MATH(name, ...) WARPFIT_OF_ONE(WARPFIT_ON_DEVICE, h##name, h2##name, __VA_ARGS__)

WARPFIT_ARITHMETIC(+, __hadd)
WARPFIT_ARITHMETIC(-, __hsub)
WARPFIT_ARITHMETIC(*, __hmul)
WARPFIT_OF_TWO(__hdiv, __h2div, a / b)
WARPFIT_OPERATOR(WARPFIT_T, /, __hdiv)
WARPFIT_OPERATOR(WARPFIT_T2, /, __h2div)
WARPFIT_FUSED(__hfma, __hfma2, a)
WARPFIT_FUSED(__hfma_sat, __hfma2_sat, __saturatef(a))
WARPFIT_FUSED(__hfma_relu, __hfma2_relu, a < 0 ? 0 : a)
WARPFIT_OF_ONE(WARPFIT_FUNCTION, __hneg, __hneg2, -a)
WARPFIT_OF_ONE(WARPFIT_FUNCTION, __habs, __habs2, __builtin_fabsf(a))
WARPFIT_OF_TWO(__hmax, __hmax2, __builtin_fmaxf(a, b))
WARPFIT_OF_TWO(__hmin, __hmin2, __builtin_fminf(a, b))
WARPFIT_OF_TWO(__hmax_nan, __hmax2_nan, __builtin_isunordered(a, b) ? __builtin_nanf("") : __builtin_fmaxf(a, b))
WARPFIT_OF_TWO(__hmin_nan, __hmin2_nan, __builtin_isunordered(a, b) ? __builtin_nanf("") : __builtin_fminf(a, b))
WARPFIT_MATH(sqrt, sqrtf(a))
WARPFIT_MATH(rsqrt, rsqrtf(a))
WARPFIT_MATH(rcp, 1 / a)
WARPFIT_MATH(exp, expf(a))
WARPFIT_MATH(exp2, exp2f(a))
WARPFIT_MATH(exp10, exp10f(a))
WARPFIT_MATH(log, logf(a))
WARPFIT_MATH(log2, log2f(a))
WARPFIT_MATH(log10, log10f(a))
WARPFIT_MATH(sin, sinf(a))
WARPFIT_MATH(cos, cosf(a))
WARPFIT_MATH(tanh, tanhf(a))
WARPFIT_MATH(ceil, ceilf(a))
WARPFIT_MATH(floor, floorf(a))
WARPFIT_MATH(trunc, truncf(a))
WARPFIT_MATH(rint, rintf(a))

#define WARPFIT_STEPS(T, one, negate)                                      \
    WARPFIT_BOTH T operator+(const T& a) { return a; }                     \
    WARPFIT_BOTH T operator-(const T& a) { return negate(a); }             \
    WARPFIT_BOTH T& operator++(T& a) { return a += one; }                  \
    WARPFIT_BOTH T& operator--(T& a) { return a -= one; }                  \
    WARPFIT_BOTH T operator++(T& a, int) { const T old = a; return ++a, old; } \
    WARPFIT_BOTH T operator--(T& a, int) { const T old = a; return --a, old; }
WARPFIT_STEPS(WARPFIT_T, WARPFIT_T(1), __hneg)
WARPFIT_STEPS(WARPFIT_T2, WARPFIT_SPLAT(WARPFIT_T(1)), __hneg2)

// ---- Comparisons. Those that end in `u` also hold for NaN ----

#define WARPFIT_TEST(name, ...)                                                                                  \
    WARPFIT_FUNCTION(bool, __h##name(WARPFIT_T p, WARPFIT_T q), [](float a, float b) { return __VA_ARGS__; }(p, q)) \
    WARPFIT_FUNCTION(bool, __hb##name##2(WARPFIT_T2 a, WARPFIT_T2 b), __h##name(a.x, b.x) && __h##name(a.y, b.y)) \
    WARPFIT_FUNCTION(WARPFIT_T2, __h##name##2(WARPFIT_T2 a, WARPFIT_T2 b),                                       \
                     {(float)__h##name(a.x, b.x), (float)__h##name(a.y, b.y)})                                   \
    WARPFIT_FUNCTION(unsigned, __h##name##2_mask(WARPFIT_T2 a, WARPFIT_T2 b),                                    \
                     __h##name(a.x, b.x) * 0xffffu | __h##name(a.y, b.y) * 0xffff0000u)
#define WARPFIT_RELATION(op, name, chosen)                                                        \
    WARPFIT_TEST(name, !__builtin_isunordered(a, b) && a op b)                                    \
    WARPFIT_TEST(name##u, __builtin_isunordered(a, b) || a op b)                                  \
    WARPFIT_BOTH bool operator op(const WARPFIT_T& a, const WARPFIT_T& b) { return __h##chosen(a, b); } \
    WARPFIT_BOTH bool operator op(const WARPFIT_T2& a, const WARPFIT_T2& b) { return __hb##chosen##2(a, b); }
WARPFIT_RELATION(==, eq, eq)
WARPFIT_RELATION(!=, ne, neu)
WARPFIT_RELATION(<, lt, lt)
WARPFIT_RELATION(<=, le, le)
WARPFIT_RELATION(>, gt, gt)
WARPFIT_RELATION(>=, ge, ge)
WARPFIT_FUNCTION(bool, __hisnan(WARPFIT_T a), __builtin_isnan((float)a))
WARPFIT_FUNCTION(WARPFIT_T2, __hisnan2(WARPFIT_T2 a), {(float)__hisnan(a.x), (float)__hisnan(a.y)})
WARPFIT_FUNCTION(int, __hisinf(WARPFIT_T a), __builtin_isinf((float)a) ? ((float)a < 0 ? -1 : 1) : 0)

#define WARPFIT_ATOMIC_ADD(T) \
    WARPFIT_ON_DEVICE(T, atomicAdd(T* address, T a), warpfit_cuda::update_in_word(address, [=](T old) { return old + a; }))
WARPFIT_ATOMIC_ADD(WARPFIT_T)
WARPFIT_ATOMIC_ADD(WARPFIT_T2)

#undef WARPFIT_ATOMIC_ADD
#undef WARPFIT_RELATION
#undef WARPFIT_TEST
#undef WARPFIT_STEPS
#undef WARPFIT_MATH
#undef WARPFIT_ARITHMETIC
#undef WARPFIT_OPERATOR
#undef WARPFIT_FUSED
#undef WARPFIT_OF_TWO
#undef WARPFIT_OF_ONE
#undef WARPFIT_ON_DEVICE
#undef WARPFIT_FUNCTION
#undef WARPFIT_RAW2
#undef WARPFIT_RAW
#undef WARPFIT_T2
#undef WARPFIT_T
#undef WARPFIT_SPLAT
#undef WARPFIT_NAME
#undef WARPFIT_TYPE
#undef WARPFIT_FORMAT
