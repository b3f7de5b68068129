/* What the Helium kernels share: when their assembly is used, and how they copy and requantize.

   The inner loops are assembly, because GCC spills vectors round intrinsics and seldom makes a low-overhead loop. A
   step's shapes reach the assembler as constants, and its `.if` leaves out what the step doesn't need. Each block has
   plain C beside it that gives the same bytes. That is used on other cores, and in a build that optimises too little
   to know the constants. */
#ifndef HELIUM_VECTORS_H
#define HELIUM_VECTORS_H

#include <string.h>

#include "../fixed_point.h"

#if CORTEX_HAS_THUMB2 && defined(__ARM_FEATURE_MVE) && defined(__OPTIMIZE__)
#define HELIUM_HAS_VECTORS 1
#else
#define HELIUM_HAS_VECTORS 0
#endif

/* A vector holds 16 bytes, or 4 sums. */
enum { HELIUM_BYTES = 16, HELIUM_SUMS = 4 };

/* A table has an entry for each 4 channels: their biases, then their multipliers, then their shifts. */
enum { HELIUM_BIASES = 0, HELIUM_MULTIPLIERS = 4, HELIUM_SHIFTS = 8, HELIUM_ENTRY_WORDS = 12 };

/* How a layer's results are quantized. */
typedef struct {
    int32_t zero, low, high;
    /* Whether each channel has a shift below 0, or else a multiplier of 0. Nearly every layer does. */
    int shifts_right;
} helium_output;

CORTEX_INLINE int helium_count_vectors(int bytes)
{
    return (bytes + HELIUM_BYTES - 1) / HELIUM_BYTES;
}

CORTEX_INLINE int helium_min(int a, int b)
{
    return a < b ? a : b;
}

CORTEX_INLINE int helium_max(int a, int b)
{
    return a > b ? a : b;
}

/* The result of one channel of a table's entry. `sum` is without the bias. */
CORTEX_INLINE int32_t helium_requantize(int32_t sum, const int32_t *entry, int lane, helium_output output)
{
    sum = cortex_wrapping_add(sum, entry[HELIUM_BIASES + lane]);
    sum = cortex_rescale_apart(sum, entry[HELIUM_MULTIPLIERS + lane], entry[HELIUM_SHIFTS + lane]);
    return cortex_clamp(cortex_wrapping_add(sum, output.zero), output.low, output.high);
}

#if HELIUM_HAS_VECTORS

/* The blocks are longer than the strings that C99 promises to take. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Woverlength-strings"
#endif

/* Whether the assembler can be given an output, and a sum of shapes. */
#define HELIUM_KNOWS(output, shapes) \
    __builtin_constant_p((output).zero + (output).low + (output).high + (output).shifts_right + (shapes))

/* What any block may change. The compiler can keep a predicate in p0, for a loop that it has vectorised. Clang has no
   name for that register, so no loop beside the assembly may be one that it can vectorise. */
#ifdef __clang__
#define HELIUM_STATE "cc", "memory"
#else
#define HELIUM_STATE "p0", "cc", "memory"
#endif

/* The constants that the macros below read. After a ReLU, it doesn't matter how negative numbers are rounded. */
#define HELIUM_OUTPUT_OPERANDS(output) \
    [low] "i"((output).low), [high] "i"((output).high), [shifts_right] "i"((output).shifts_right), \
    [keeps_negatives] "i"((output).low < (output).zero)

/* `vrshl` rounds ties upwards, and they must go away from zero. So this first takes 1 from each negative lane, as the
   high word of `2 * lane * 1`. The register `one` holds 1. */
#define HELIUM_LOWER_NEGATIVES(sums, one) "vqdmlah.s32 " sums ", " sums ", " one "\n"

/* `rescale` with any shifts, by the entry whose multipliers lie `offset` bytes after `table`. */
#define HELIUM_RESCALE_BY_ANY(sums, shifts, spare, offset) \
    "vldrw.u32 " shifts ", [%[table], #" offset " + 16]\n" \
    "vmov.i32 " spare ", #0\n" \
    "vmax.s32 " spare ", " spare ", " shifts "\n" \
    "vshl.s32 " sums ", " sums ", " spare "\n" \
    "vsub.i32 " shifts ", " shifts ", " spare "\n" \
    "vldrw.u32 " spare ", [%[table], #" offset "]\n" \
    "vqrdmulh.s32 " sums ", " sums ", " spare "\n" \
    ".if %c[keeps_negatives]\n" \
    "vand " spare ", " sums ", " shifts "\n" \
    "vshr.s32 " spare ", " spare ", #31\n" \
    "vqadd.s32 " sums ", " sums ", " spare "\n" \
    ".endif\n" \
    "vrshl.s32 " sums ", " sums ", " shifts "\n"

/* The same, in the fewest instructions that the layer allows. */
#define HELIUM_RESCALE(sums, shifts, spare, offset, one) \
    ".if %c[shifts_right]\n" \
    "vldrw.u32 " spare ", [%[table], #" offset "]\n" \
    "vqrdmulh.s32 " sums ", " sums ", " spare "\n" \
    "vldrw.u32 " shifts ", [%[table], #" offset " + 16]\n" \
    ".if %c[keeps_negatives]\n" HELIUM_LOWER_NEGATIVES(sums, one) ".endif\n" \
    "vrshl.s32 " sums ", " sums ", " shifts "\n" \
    ".else\n" HELIUM_RESCALE_BY_ANY(sums, shifts, spare, offset) ".endif\n"

/* Holds bytes between the layer's bounds, where saturation hasn't already. */
#define HELIUM_CLAMP(bytes, spare) \
    ".if %c[low] > -128\n" \
    "vmov.i8 " spare ", #(%c[low]) & 255\n" \
    "vmax.s8 " bytes ", " bytes ", " spare "\n" \
    ".endif\n" \
    ".if %c[high] < 127\n" \
    "vmov.i8 " spare ", #(%c[high]) & 255\n" \
    "vmin.s8 " bytes ", " bytes ", " spare "\n" \
    ".endif\n"

/* From rescaled halves to results, each in the low byte of its half. */
#define HELIUM_FINISH_HALVES(halves, zero, spare) \
    "vqadd.s16 " halves ", " halves ", " zero "\n" \
    "vqmovnb.s16 " halves ", " halves "\n" HELIUM_CLAMP(halves, spare)

/* A load or a store of bytes, which then moves its pointer by a constant. The instruction itself can add up to 127. */
#define HELIUM_ACCESS(instruction, pointer, step) \
    ".if " step " <= 127 && " step " >= -127\n" \
    instruction ", [" pointer "], #" step "\n" \
    ".else\n" \
    instruction ", [" pointer "]\n" HELIUM_MOVE("add", pointer, step) \
    ".endif\n"

/* Adds or subtracts a constant below 2^24, in parts that an instruction can hold. */
#define HELIUM_MOVE(operation, pointer, step) \
    ".if (" step ") & 0xFFF\n" operation "w " pointer ", " pointer ", #(" step ") & 0xFFF\n .endif\n" \
    ".if (" step ") & 0xFF000\n" operation " " pointer ", " pointer ", #(" step ") & 0xFF000\n .endif\n" \
    ".if (" step ") & 0xF00000\n" operation " " pointer ", " pointer ", #(" step ") & 0xF00000\n .endif\n"

#endif

CORTEX_INLINE void helium_copy(int8_t *to, const int8_t *from, int bytes)
{
#if HELIUM_HAS_VECTORS
    __asm__ volatile("wlstp.8 lr, %[bytes], 2f\n"
                     "1: vldrb.8 q0, [%[from]], #16\n"
                     "vstrb.8 q0, [%[to]], #16\n"
                     "letp lr, 1b\n"
                     "2:"
                     : [to] "+r"(to), [from] "+r"(from)
                     : [bytes] "r"(bytes)
                     : "q0", "lr", HELIUM_STATE);
#else
    memcpy(to, from, (size_t)bytes);
#endif
}

CORTEX_INLINE void helium_fill(int8_t *to, int32_t value, int bytes)
{
#if HELIUM_HAS_VECTORS
    __asm__ volatile("vdup.8 q0, %[value]\n"
                     "wlstp.8 lr, %[bytes], 2f\n"
                     "1: vstrb.8 q0, [%[to]], #16\n"
                     "letp lr, 1b\n"
                     "2:"
                     : [to] "+r"(to)
                     : [value] "r"(value), [bytes] "r"(bytes)
                     : "q0", "lr", HELIUM_STATE);
#else
    memset(to, value, (size_t)bytes);
#endif
}

#endif
