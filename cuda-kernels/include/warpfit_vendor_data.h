// The NVIDIA part of warpfit_data.h. Include that, not this.
#pragma once

namespace warpfit {

// 16 bytes: the widest access that one thread can make.
struct alignas(16) Chunk {
    u32 word[4];
    __device__ u32& operator[](int i) { return word[i]; }
    __device__ u32 operator[](int i) const { return word[i]; }
};

// Reads global memory that is not needed again, so that the cache gives it up first.
__device__ inline Chunk load_once(const Chunk* from) {
    Chunk c;
    asm volatile("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(c[0]), "=r"(c[1]), "=r"(c[2]), "=r"(c[3])
                 : "l"(from)
                 : "memory");
    return c;
}

// Writes global memory that is not read again soon.
__device__ inline void store_once(Chunk* to, const Chunk& c) {
    asm volatile("st.global.cs.v4.u32 [%0], {%1, %2, %3, %4};"
                 :
                 : "l"(to), "r"(c[0]), "r"(c[1]), "r"(c[2]), "r"(c[3])
                 : "memory");
}

// 2^x to about 22 bits, with results below 2^-126 flushed to zero.
__device__ inline float fast_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

__device__ inline u32 shared_address(const void* pointer) { return (u32)__cvta_generic_to_shared(pointer); }

#if __CUDA_ARCH__ >= 800
#define WARPFIT_NATIVE_BF16 1
#define WARPFIT_NATIVE_ASYNC_COPY 1

__device__ inline u32 pack_bf16(float low, float high) {
    u32 pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

__device__ inline void copy_async(Chunk* shared, const Chunk* global, bool present) {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
                 :
                 : "r"(shared_address(shared)), "l"(global), "r"(present ? 16 : 0)
                 : "memory");
}

__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int PENDING> __device__ inline void wait_for_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}
#endif

}  // namespace warpfit
