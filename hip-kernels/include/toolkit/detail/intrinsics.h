// CUDA's memory, atomic and floating-point functions that HIP lacks, or gives another meaning.
#pragma once

#define __grid_constant__
#define __maxnreg__(registers)

namespace warpfit_cuda {

template <typename T> struct Same { typedef T Type; };

template <typename T> WARPFIT_DEVICE T load(const T* from) { return *from; }
template <typename T> WARPFIT_DEVICE void store(T* to, typename Same<T>::Type value) { *to = value; }

template <unsigned BYTES> struct Unit { typedef unsigned Type; };
template <> struct Unit<1> { typedef unsigned char Type; };
template <> struct Unit<2> { typedef unsigned short Type; };

// Reads what another block has written, and not this unit's cached copy.
template <typename T> WARPFIT_DEVICE T load_fresh(const T* from) {
    typedef typename Unit<alignof(T)>::Type __attribute__((may_alias)) Part;
    struct { Part part[sizeof(T) / sizeof(Part)]; } parts;
    for (unsigned at = 0; at < sizeof(T) / sizeof(Part); at++) parts.part[at] = ((const volatile Part*)from)[at];
    return __builtin_bit_cast(T, parts);
}

// Replaces 16 or 32 bits with `change` of them, through the word that holds them. Gives the old value.
template <typename T, typename Change> WARPFIT_DEVICE T update_in_word(T* address, Change change) {
    typedef typename Unit<sizeof(T)>::Type Bits;
    const unsigned offset = (size_t)address & 3, shift = 8 * offset, mask = (unsigned)(Bits)~0u << shift;
    unsigned* word = (unsigned*)((char*)address - offset);
    unsigned seen = __hip_atomic_load(word, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT), expected;
    do {
        expected = seen;
        const unsigned changed = __builtin_bit_cast(Bits, (T)change(__builtin_bit_cast(T, (Bits)(seen >> shift))));
        seen = atomicCAS(word, expected, (seen & ~mask) | changed << shift);
    } while (seen != expected);
    return __builtin_bit_cast(T, (Bits)(seen >> shift));
}

}  // namespace warpfit_cuda

#define __ldg warpfit_cuda::load
#define __ldca warpfit_cuda::load
#define __ldcs warpfit_cuda::load
#define __ldlu warpfit_cuda::load
#define __ldcg warpfit_cuda::load_fresh
#define __ldcv warpfit_cuda::load_fresh
#define __stwb warpfit_cuda::store
#define __stcs warpfit_cuda::store
#define __stcg warpfit_cuda::store
#define __stwt warpfit_cuda::store

WARPFIT_DEVICE unsigned short atomicCAS(unsigned short* address, unsigned short expected, unsigned short value)
    WARPFIT_PREFERRED {
    return warpfit_cuda::update_in_word(address, [=](unsigned short old) { return old == expected ? value : old; });
}

// What is atomic for the device is so for a block.
#define atomicAdd_block atomicAdd
#define atomicSub_block atomicSub
#define atomicExch_block atomicExch
#define atomicMin_block atomicMin
#define atomicMax_block atomicMax
#define atomicInc_block atomicInc
#define atomicDec_block atomicDec
#define atomicCAS_block atomicCAS
#define atomicAnd_block atomicAnd
#define atomicOr_block atomicOr
#define atomicXor_block atomicXor

// ---- Floating point ----

// CUDA never fuses these into a multiply-add, and compensated sums rely on that.
#define WARPFIT_UNFUSED(name, T, op)                    \
    WARPFIT_DEVICE T name(T a, T b) WARPFIT_PREFERRED { \
        _Pragma("clang fp contract(off)") return a op b; \
    }
WARPFIT_UNFUSED(__fadd_rn, float, +)
WARPFIT_UNFUSED(__fsub_rn, float, -)
WARPFIT_UNFUSED(__fmul_rn, float, *)
WARPFIT_UNFUSED(__dadd_rn, double, +)
WARPFIT_UNFUSED(__dsub_rn, double, -)
WARPFIT_UNFUSED(__dmul_rn, double, *)
#undef WARPFIT_UNFUSED

WARPFIT_DEVICE float __fmaf_ieee_rn(float a, float b, float c) WARPFIT_PREFERRED { return __builtin_fmaf(a, b, c); }
WARPFIT_DEVICE float __fsqrt_rn(float x) WARPFIT_PREFERRED { return __builtin_sqrtf(x); }
WARPFIT_DEVICE float __tanhf(float x) WARPFIT_PREFERRED { return tanhf(x); }
// NaN gives 0.
WARPFIT_BOTH float __saturatef(float x) WARPFIT_PREFERRED { return x > 1 ? 1 : x > 0 ? x : 0; }

// ---- Control ----

__attribute__((noreturn)) WARPFIT_DEVICE void __trap() WARPFIT_PREFERRED { __builtin_trap(); }
WARPFIT_DEVICE void __brkpt() WARPFIT_PREFERRED { __builtin_debugtrap(); }
// CUDA allows any time from none to twice what is asked.
WARPFIT_DEVICE void __nanosleep(unsigned) WARPFIT_PREFERRED { __builtin_amdgcn_s_sleep(1); }

// Kernels of one stream never overlap here, so there is nothing to wait for or to release.
WARPFIT_DEVICE void cudaGridDependencySynchronize() WARPFIT_PREFERRED {}
WARPFIT_DEVICE void cudaTriggerProgrammaticLaunchCompletion() WARPFIT_PREFERRED {}

WARPFIT_DEVICE size_t __cvta_generic_to_shared(const void* address) WARPFIT_PREFERRED {
    return (size_t)(const __attribute__((address_space(3))) void*)address;
}
