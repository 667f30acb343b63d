// Prints a digest of each conversion and operation of the narrow types, computed on the host. Built
// with NVIDIA's headers and with ours, it must print the same.
#include <cuda_bf16.h>
#include <cuda_fp8.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <initializer_list>

template <typename To, typename From> static To bits(From from) {
    To to{};
    memcpy(static_cast<void*>(&to), &from, sizeof from < sizeof to ? sizeof from : sizeof to);
    return to;
}

// NaNs differ in their payloads alone.
static uint64_t code(float x) { return x != x ? 1 : bits<uint32_t>(x); }
static uint64_t code(__half x) { return code(__half2float(x)); }
static uint64_t code(__nv_bfloat16 x) { return code(__bfloat162float(x)); }
static uint64_t code(__nv_fp8_e4m3 x) { return code(float(x)); }
static uint64_t code(__nv_fp8_e5m2 x) { return code(float(x)); }
template <typename Integer> static uint64_t code(Integer x) { return x; }

// Each pattern of the upper 16 bits, over lower bits that are at, and next to, each kind of tie.
template <typename Each> static void digest(const char* name, Each each) {
    uint64_t sum = 0;
    for (uint32_t high = 0; high < 1 << 16; high++) {
        for (uint32_t low : {0x0u, 0x1u, 0xfffu, 0x1000u, 0x1001u, 0x3000u, 0x7fffu, 0x8000u, 0x8001u}) {
            sum = sum * 1000003 + each(high << 16 | low);
        }
    }
    printf("%s %016llx\n", name, static_cast<unsigned long long>(sum));
}

#define DIGEST(...)                                                                                    \
    digest(#__VA_ARGS__, [](uint32_t u) {                                                              \
        [[maybe_unused]] const float f = bits<float>(u);                                               \
        [[maybe_unused]] const double d = f * (1 + 1e-12);                                             \
        [[maybe_unused]] const auto h = bits<__half>(u >> 16), h2 = bits<__half>(u * 40503 >> 13);     \
        [[maybe_unused]] const auto b = bits<__nv_bfloat16>(u >> 16), b2 = bits<__nv_bfloat16>(u >> 16 ^ u % 509); \
        return code(__VA_ARGS__);                                                                      \
    });
#define ROUNDED(name, value) DIGEST(name##_rn(value)) DIGEST(name##_rz(value)) DIGEST(name##_rd(value)) DIGEST(name##_ru(value))
#define ARITHMETIC(x, y) DIGEST(x + y) DIGEST(x - y) DIGEST(x * y) DIGEST(x < y) DIGEST(x != y) DIGEST(__hne(x, y)) DIGEST(__hgeu(x, y))

int main() {
    ROUNDED(__float2half, f) ROUNDED(__float2bfloat16, f)
    ROUNDED(__int2half, (int)u >> 14) DIGEST(__int2bfloat16_rn(u)) DIGEST(__ull2bfloat16_rn((uint64_t)u << 32 | 1))
    DIGEST(__double2half(d)) DIGEST(__double2bfloat16(d)) DIGEST(h) DIGEST(b)
    DIGEST(__half2int_rz(h)) DIGEST(__half2ushort_rz(h)) DIGEST(__bfloat162ll_rz(b)) DIGEST(__bfloat162uint_rz(b))
    ARITHMETIC(h, h2) ARITHMETIC(b, b2) DIGEST(h / h2) DIGEST(__hisinf(h)) DIGEST(__habs(b))
    DIGEST(__nv_fp8_e4m3(f)) DIGEST(__nv_fp8_e5m2(f)) DIGEST(__nv_fp8_e4m3(d)) DIGEST(__nv_fp8_e5m2(h))
    DIGEST(__nv_fp8_e4m3((int)u >> 22)) DIGEST((int)bits<__nv_fp8_e5m2>(u >> 16))
    DIGEST(bits<__nv_fp8_e4m3>(__nv_cvt_float_to_fp8(f, __NV_NOSAT, __NV_E4M3)))
    DIGEST(bits<__nv_fp8_e5m2>(__nv_cvt_float_to_fp8(f, __NV_NOSAT, __NV_E5M2)))
    DIGEST(float4(__nv_fp8x4_e4m3(make_float4(1, 2, f, 4))).z)
}
