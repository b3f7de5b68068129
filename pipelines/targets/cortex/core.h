/* What the compiler and the core offer.

   A kernel is inlined into each step that calls it, where its shapes are constants. So its tests of them cost nothing,
   and its loops unroll. Each block of assembly has plain C beside it that gives the same bytes on any machine. */
#ifndef CORTEX_CORE_H
#define CORTEX_CORE_H

#include <stddef.h>
#include <stdint.h>

/* The Cortex-M3 and later. Without optimisation, the compiler can't find the registers that the assembly needs. */
#if defined(__GNUC__) && defined(__OPTIMIZE__) && defined(__thumb2__) && !defined(__ARM_BIG_ENDIAN)
#define CORTEX_HAS_THUMB2 1
#else
#define CORTEX_HAS_THUMB2 0
#endif

/* The Cortex-M4, M7, M33 and M55. */
#if CORTEX_HAS_THUMB2 && defined(__ARM_FEATURE_DSP)
#define CORTEX_HAS_DSP 1
#else
#define CORTEX_HAS_DSP 0
#endif

#ifdef __GNUC__
#define CORTEX_APART static __attribute__((noinline, unused))
#define CORTEX_MAY_ALIAS __attribute__((may_alias))
#else
#define CORTEX_APART static
#define CORTEX_MAY_ALIAS
#endif

/* Without optimisation, inlined copies would each keep their own variables on the stack. */
#if defined(__GNUC__) && defined(__OPTIMIZE__)
#define CORTEX_INLINE static inline __attribute__((always_inline, unused))
#else
#define CORTEX_INLINE static inline
#endif

#if defined(__arm__) && defined(__OPTIMIZE__) && defined(__GNUC__) && (__GNUC__ >= 8 || defined(__clang__))
#define CORTEX_PRAGMA(text) _Pragma(#text)
#define CORTEX_UNROLL(times) CORTEX_PRAGMA(GCC unroll times)
#else
#define CORTEX_UNROLL(times)
#endif

/* Runs a statement `count` times, in a loop that has `round` copies of it, which is at most 18. Both are constants. */
#define CORTEX_REPEAT(count, round, statement) \
    do { \
        for (int rounds_left = (count) / (round); rounds_left > 0; rounds_left--) { \
            CORTEX_UNROLL(18) \
            for (int copy = 0; copy < (round); copy++) statement; \
        } \
        CORTEX_UNROLL(18) \
        for (int copy = 0; copy < (count) % (round); copy++) statement; \
    } while (0)

/* A word of scratch. Other steps give the same bytes other types. */
typedef uint32_t CORTEX_MAY_ALIAS cortex_word;

/* Puts a variable in a register here, and hides its value from the compiler. In unrolled code that would otherwise
   keep a pointer for each offset, or load many operands before it adds any, and so run out of registers. */
#ifdef __GNUC__
#define CORTEX_SETTLE(variable) __asm__ volatile("" : "+r"(variable) : : "memory")
#else
#define CORTEX_SETTLE(variable) (void)(variable)
#endif

/* A variable in a given register, for assembly. Where few are left, GCC can fail to assign them itself. */
#define CORTEX_PINNED(type, name, where) register type name __asm__(where)

#if CORTEX_HAS_DSP
/* Four bytes at any address. */
CORTEX_INLINE uint32_t cortex_load_four(const int8_t *bytes)
{
    uint32_t word;
    __builtin_memcpy(&word, bytes, 4);
    return word;
}
#endif

#endif
