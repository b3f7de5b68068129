/* A vector has LANES floats. With one lane it is a plain float, and no extension of C99 is needed for it. */
#undef LANES
#if !defined(__GNUC__) || (__GNUC__ < 9 && !defined(__clang__)) || defined(@MODEL_NO_VECTORS)
#define LANES 1
#elif defined(__AVX512F__) && (!defined(@MODEL_TILE) || @MODEL_TILE % 32 == 0)
#define LANES 16
#include <immintrin.h>
#elif defined(__AVX2__) && defined(__FMA__)
#define LANES 8
#include <immintrin.h>
#elif defined(__aarch64__) && defined(__ARM_NEON)
#define LANES 4
#include <arm_neon.h>
#elif defined(__SSE2__)
#define LANES 4
#else
#define LANES 1
#endif

#if LANES > 1
typedef float f32v __attribute__((vector_size(4 * LANES)));
typedef int32_t i32v __attribute__((vector_size(4 * LANES)));
typedef uint32_t u32v __attribute__((vector_size(4 * LANES)));
typedef float unaligned_f32v __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
#define ON_VECTOR __attribute__((aligned(4 * LANES)))
#else
typedef float f32v;
typedef int32_t i32v;
typedef uint32_t u32v;
#define ON_VECTOR
#endif

/* A function that is WITHIN its callers has their literal strides, and keeps its vectors in registers. */
#if defined(__GNUC__) && defined(__OPTIMIZE__)
#define WITHIN static inline __attribute__((always_inline, unused))
#elif defined(__GNUC__)
#define WITHIN static inline __attribute__((unused))
#else
#define WITHIN static inline
#endif
#if defined(__clang__)
#define UNROLLED _Pragma("clang loop unroll(full)")
#elif defined(__GNUC__) && __GNUC__ >= 8
#define UNROLLED _Pragma("GCC unroll 16")
#else
#define UNROLLED
#endif
#if LANES > 1
#define PREFETCH(address) __builtin_prefetch(address, 0, 2)
#else
#define PREFETCH(address) ((void)(address))
#endif

/* A product is summed in blocks of this many rows by this many vectors, which stay in registers. */
#if LANES == 16 && (!defined(@MODEL_TILE) || @MODEL_TILE >= 128)
#define BLOCK_ROWS 4
#define BLOCK_VECTORS 4
#elif LANES == 16 || (LANES > 1 && defined(__aarch64__))
#define BLOCK_ROWS 8
#define BLOCK_VECTORS 2
#else
#define BLOCK_ROWS 4
#define BLOCK_VECTORS 2
#endif
/* How many terms of a product's right factor are laid out at once. A float holds the sum of 256 products of bytes. */
#define PANEL_TERMS (TILE < 340 ? 3 * TILE / 4 : 256)

/* Wider vectors need larger tiles to keep them busy. Those of 128 take about four times the stack of those of 64. */
#if LANES == 16 && !defined(@MODEL_TILE)
#define @MODEL_TILE 128
#endif
