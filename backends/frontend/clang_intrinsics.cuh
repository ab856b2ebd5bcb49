// What the kernels use of CUDA, in clang's own built-ins, for a clang that is run without NVIDIA's headers.
#if defined(__clang__) && !defined(__global__)
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(lanes) __attribute__((launch_bounds(lanes)))
#include <__clang_cuda_builtin_vars.h>

#define LANEDIFF static __device__ __forceinline__
#define LANEDIFF_CAST(name, To, From) LANEDIFF To name(From a) { return __builtin_bit_cast(To, a); }
LANEDIFF_CAST(__float_as_uint, unsigned, float)
LANEDIFF_CAST(__uint_as_float, float, unsigned)
LANEDIFF_CAST(__double_as_longlong, long long, double)
LANEDIFF_CAST(__longlong_as_double, double, long long)

#define LANEDIFF_UNARY(name, To, From, builtin) LANEDIFF To name(From a) { return builtin(a); }
LANEDIFF_UNARY(__popc, int, unsigned, __builtin_popcount)
LANEDIFF_UNARY(__popcll, int, unsigned long long, __builtin_popcountll)
LANEDIFF_UNARY(__ffs, int, int, __builtin_ffs)
LANEDIFF_UNARY(__ffsll, int, long long, __builtin_ffsll)
LANEDIFF_UNARY(__brev, unsigned, unsigned, __builtin_bitreverse32)
LANEDIFF_UNARY(__brevll, unsigned long long, unsigned long long, __builtin_bitreverse64)
LANEDIFF_UNARY(exp2f, float, float, __nvvm_ex2_approx_f)
LANEDIFF_UNARY(__log2f, float, float, __nvvm_lg2_approx_f)
LANEDIFF_UNARY(__sinf, float, float, __nvvm_sin_approx_f)
LANEDIFF_UNARY(__cosf, float, float, __nvvm_cos_approx_f)
LANEDIFF_UNARY(rsqrtf, float, float, __nvvm_rsqrt_approx_f)
LANEDIFF int __clz(unsigned a) { return a ? __builtin_clz(a) : 32; }
LANEDIFF int __clzll(unsigned long long a) { return a ? __builtin_clzll(a) : 64; }

#define LANEDIFF_FLOAT(T, f, letter) \
    LANEDIFF_UNARY(fabs##f, T, T, __builtin_fabs##f) \
    LANEDIFF_UNARY(sqrt##f, T, T, __builtin_sqrt##f) \
    LANEDIFF_UNARY(floor##f, T, T, __builtin_floor##f) \
    LANEDIFF_UNARY(ceil##f, T, T, __builtin_ceil##f) \
    LANEDIFF_UNARY(trunc##f, T, T, __builtin_trunc##f) \
    LANEDIFF_UNARY(rint##f, T, T, __builtin_rint##f) \
    LANEDIFF_UNARY(isnan, bool, T, __builtin_isnan) \
    LANEDIFF_UNARY(isinf, bool, T, __builtin_isinf) \
    LANEDIFF_UNARY(__##T##2int_rz, int, T, __nvvm_##letter##2i_rz) \
    LANEDIFF_UNARY(__##T##2uint_rz, unsigned, T, __nvvm_##letter##2ui_rz) \
    LANEDIFF_UNARY(__##T##2ll_rz, long long, T, __nvvm_##letter##2ll_rz) \
    LANEDIFF_UNARY(__##T##2ull_rz, unsigned long long, T, __nvvm_##letter##2ull_rz) \
    LANEDIFF T fmin##f(T a, T b) { return __builtin_fmin##f(a, b); } \
    LANEDIFF T fmax##f(T a, T b) { return __builtin_fmax##f(a, b); } \
    LANEDIFF T fma##f(T a, T b, T c) { return __builtin_fma##f(a, b, c); } \
    LANEDIFF T atomicAdd(T* cell, T b) { return __nvvm_atom_add_gen_##letter(cell, b); }
LANEDIFF_FLOAT(float, f, f)
LANEDIFF_FLOAT(double, , d)

#define LANEDIFF_ATOMIC(name, T, builtin) LANEDIFF T name(T* cell, T b) { return builtin(cell, b, __ATOMIC_RELAXED); }
#define LANEDIFF_INTEGER(T, high_product, Wide) \
    LANEDIFF T min(T a, T b) { return a < b ? a : b; } \
    LANEDIFF T max(T a, T b) { return a > b ? a : b; } \
    LANEDIFF T high_product(T a, T b) { return (Wide)a * b >> 8 * sizeof(T); } \
    LANEDIFF_ATOMIC(atomicAdd, T, __atomic_fetch_add) \
    LANEDIFF_ATOMIC(atomicAnd, T, __atomic_fetch_and) \
    LANEDIFF_ATOMIC(atomicOr, T, __atomic_fetch_or) \
    LANEDIFF_ATOMIC(atomicXor, T, __atomic_fetch_xor) \
    LANEDIFF_ATOMIC(atomicMin, T, __atomic_fetch_min) \
    LANEDIFF_ATOMIC(atomicMax, T, __atomic_fetch_max) \
    LANEDIFF_ATOMIC(atomicExch, T, __atomic_exchange_n) \
    LANEDIFF T atomicCAS(T* cell, T seen, T next) { \
        __atomic_compare_exchange_n(cell, &seen, next, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED); \
        return seen; \
    }
LANEDIFF_INTEGER(int, __mulhi, long long)
LANEDIFF_INTEGER(unsigned, __umulhi, unsigned long long)
LANEDIFF_INTEGER(long long, __mul64hi, __int128)
LANEDIFF_INTEGER(unsigned long long, __umul64hi, unsigned __int128)

// A value moves between lanes 32 bits at a time.
#define LANEDIFF_SHUFFLE(name, builtin, clamp) \
    template <class T> LANEDIFF T name(unsigned mask, T a, int lane) { \
        int words[sizeof(T) / 4]; \
        __builtin_memcpy(words, &a, sizeof(T)); \
        for (int& word : words) word = builtin(mask, word, lane, clamp); \
        __builtin_memcpy(&a, words, sizeof(T)); \
        return a; \
    }
LANEDIFF_SHUFFLE(__shfl_sync, __nvvm_shfl_sync_idx_i32, 31)
LANEDIFF_SHUFFLE(__shfl_up_sync, __nvvm_shfl_sync_up_i32, 0)
LANEDIFF_SHUFFLE(__shfl_down_sync, __nvvm_shfl_sync_down_i32, 31)
LANEDIFF_SHUFFLE(__shfl_xor_sync, __nvvm_shfl_sync_bfly_i32, 31)
LANEDIFF unsigned __ballot_sync(unsigned mask, bool a) { return __nvvm_vote_ballot_sync(mask, a); }
LANEDIFF bool __any_sync(unsigned mask, bool a) { return __nvvm_vote_any_sync(mask, a); }
LANEDIFF bool __all_sync(unsigned mask, bool a) { return __nvvm_vote_all_sync(mask, a); }
#endif

