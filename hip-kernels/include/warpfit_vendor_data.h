// The AMD part of warpfit_data.h. Include that, not this.
#pragma once

namespace warpfit {

// 16 bytes: the widest access that one thread can make.
typedef u32 Chunk __attribute__((ext_vector_type(4), may_alias));

// Reads global memory that is not needed again, so that the cache gives it up first.
__device__ inline Chunk load_once(const Chunk* from) { return __builtin_nontemporal_load(from); }

// Writes global memory that is not read again soon.
__device__ inline void store_once(Chunk* to, const Chunk& c) { __builtin_nontemporal_store(c, to); }

// 2^x to about 22 bits, with results below 2^-126 flushed to zero.
__device__ inline float fast_exp2(float x) { return __builtin_amdgcn_exp2f(x); }

}  // namespace warpfit
