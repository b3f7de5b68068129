/* The product of one or two pixels with all the filters of a layer, requantized.

   `vmladava` adds 16 products to an even-numbered register, and there are 8 of those. So a tile is 4 filters by 2
   pixels, and takes 6 loads for 8 such instructions. The weights are stored in the order that the tiles read them:
   for each 4 filters, for each 16 terms, one vector from each filter. Zeros pad both the filters and the terms.

   The last vectors of a pixel stay in registers for all the tiles. That saves their loads, and means that a vector
   which reaches past the pixel needs its predicate only once. */
#ifndef HELIUM_PRODUCT_H
#define HELIUM_PRODUCT_H

#include "vectors.h"

typedef struct {
    const int8_t *w;
    const int32_t *table;
    int terms, filters;
    /* 1, or 2 for results of i16. Those have a zero point of 0, and the type's own bounds. */
    int result_bytes;
    int32_t w_zero;
    helium_output output;
} helium_filters;

/* What the weights' zero point adds to each of a pixel's sums. The tiles multiply the bytes as they are. */
CORTEX_INLINE int32_t helium_zero_share(const int8_t *pixel, helium_filters layer)
{
    if (layer.w_zero == 0) return 0;
#if HELIUM_HAS_VECTORS
    CORTEX_PINNED(int32_t, sum, "r0") = 0;
    __asm__ volatile("dlstp.8 lr, %[terms]\n"
                     "1: vldrb.8 q0, [%[pixel]], #16\n"
                     "vaddva.s8 %[sum], q0\n"
                     "letp lr, 1b"
                     : [sum] "+&r"(sum), [pixel] "+&r"(pixel)
                     : [terms] "r"(layer.terms)
                     : "q0", "lr", HELIUM_STATE);
#else
    int32_t sum = 0;
    for (int term = 0; term < layer.terms; term++) sum += pixel[term];
#endif
    return -layer.w_zero * sum;
}

/* The weights of 4 filters. */
CORTEX_INLINE ptrdiff_t helium_tile_bytes(int terms)
{
    return (ptrdiff_t)helium_count_vectors(terms) * HELIUM_SUMS * HELIUM_BYTES;
}

/* The product of a pixel with one of the 4 filters at `w`. */
CORTEX_INLINE int32_t helium_sum_lane(const int8_t *pixel, const int8_t *w, int lane, int terms)
{
    int32_t sum = 0;
    for (int term = 0; term < terms; term++)
        sum += pixel[term] * w[(term / HELIUM_BYTES * HELIUM_SUMS + lane) * HELIUM_BYTES + term % HELIUM_BYTES];
    return sum;
}

CORTEX_INLINE void helium_multiply_plainly(const int8_t *pixel, helium_filters layer, int8_t *out)
{
    int32_t share = helium_zero_share(pixel, layer);
    for (int filter = 0; filter < layer.filters; filter++) {
        int tile = filter / HELIUM_SUMS;
        int lane = filter % HELIUM_SUMS;
        int32_t sum = helium_sum_lane(pixel, layer.w + tile * helium_tile_bytes(layer.terms), lane, layer.terms);
        const int32_t *entry = layer.table + tile * HELIUM_ENTRY_WORDS;
        int32_t result = helium_requantize(cortex_wrapping_add(sum, share), entry, lane, layer.output);
        int16_t half = (int16_t)result;
        if (layer.result_bytes == 2) memcpy(out + 2 * filter, &half, 2);
        else out[filter] = (int8_t)result;
    }
}

#if HELIUM_HAS_VECTORS

#define HELIUM_KNOWS_FILTERS(layer) \
    HELIUM_KNOWS((layer).output, (layer).terms + (layer).filters + (layer).result_bytes + (layer).w_zero)

/* `held` vectors of a pixel stay in registers, and its pointer is to the first of them. The `streamed` ones before
   them are loaded for each tile: by their offsets if those reach, and otherwise in a loop of 8 a round. */
#define HELIUM_FILTER_OPERANDS(layer, held_vectors, streamed_vectors) \
    [held] "i"(held_vectors), [streamed] "i"(streamed_vectors), [loops] "i"((streamed_vectors) > 7), \
    [last_terms] "i"((layer).terms % HELIUM_BYTES), [filters] "i"((layer).filters), \
    [has_part_tile] "i"((layer).filters % HELIUM_SUMS), [result_bytes] "i"((layer).result_bytes), \
    [w_zero] "i"((layer).w_zero), HELIUM_OUTPUT_OPERANDS((layer).output)

#define HELIUM_LOAD_STREAMED(vector, pixel, place) \
    ".if %c[loops]\n vldrb.8 " vector ", [" pixel "], #16\n" \
    ".else\n vldrb.8 " vector ", [" pixel ", #16 * (" place " - 8)]\n .endif\n"

/* The first round is the short one, so it starts at the label 3. */
#define HELIUM_STREAM_ONE(STEP, place) \
    ".if %c[loops] && (%c[streamed] + " place ") %% 8 == 0\n 3:\n .endif\n" \
    ".if %c[streamed] + " place " >= 8\n" STEP(place) ".endif\n"

#define HELIUM_STREAM(STEP, rounds) \
    ".if %c[loops]\n" \
    "movw " rounds ", #(%c[streamed] + 7) / 8\n" \
    ".if %c[streamed] %% 8\n b 3f\n .endif\n" \
    ".endif\n" \
    "2:\n" \
    HELIUM_STREAM_ONE(STEP, "0") HELIUM_STREAM_ONE(STEP, "1") HELIUM_STREAM_ONE(STEP, "2") \
    HELIUM_STREAM_ONE(STEP, "3") HELIUM_STREAM_ONE(STEP, "4") HELIUM_STREAM_ONE(STEP, "5") \
    HELIUM_STREAM_ONE(STEP, "6") HELIUM_STREAM_ONE(STEP, "7") \
    ".if %c[loops]\n subs " rounds ", #1\n bne 2b\n .endif\n"

/* Makes the next instructions touch only the terms that the last vector has. */
#define HELIUM_FOR_LAST_TERMS(block) ".if %c[last_terms]\n movs r0, #%c[last_terms]\n vctp.8 r0\n" block "\n .endif\n"
#define HELIUM_LOAD_LAST(vector, pixel) \
    ".if %c[last_terms]\n vldrbt.8 " vector ", [" pixel ", #16 * (%c[held] - 1)]\n" \
    ".else\n vldrb.8 " vector ", [" pixel ", #16 * (%c[held] - 1)]\n .endif\n"

/* Keeps the stores from the results of filters that are padding. The register `left` has the bytes that are left. */
#define HELIUM_FOR_FILTERS(left) ".if %c[result_bytes] == 2\n lsr " left ", #1\n .endif\n vctp.32 " left "\n"

/* Stores a tile's results for one pixel. */
#define HELIUM_STORE_AS(store, address) \
    ".if %c[has_part_tile]\n vpst\n" store "t.32 q0, " address "\n .else\n" store ".32 q0, " address "\n .endif\n"
#define HELIUM_STORE_TILE(address) \
    ".if %c[result_bytes] == 2\n" HELIUM_STORE_AS("vstrh", address) ".else\n" HELIUM_STORE_AS("vstrb", address) ".endif\n"

#define HELIUM_FILTER_BY_ONE(x, sum) "vldrb.8 q2, [%[w]], #16\n vmladava.s8 " sum ", " x ", q2\n"
#define HELIUM_TILE_BY_ONE(x) \
    HELIUM_FILTER_BY_ONE(x, "r0") HELIUM_FILTER_BY_ONE(x, "r2") \
    HELIUM_FILTER_BY_ONE(x, "r4") HELIUM_FILTER_BY_ONE(x, "r6")
#define HELIUM_STEP_OF_ONE(place) HELIUM_LOAD_STREAMED("q0", "%[a]", place) HELIUM_TILE_BY_ONE("q0")

#define HELIUM_FILTER_BY_TWO(a, b, a_sum, b_sum) HELIUM_FILTER_BY_ONE(a, a_sum) "vmladava.s8 " b_sum ", " b ", q2\n"
#define HELIUM_TILE_BY_TWO(a, b) \
    HELIUM_FILTER_BY_TWO(a, b, "r0", "r8") HELIUM_FILTER_BY_TWO(a, b, "r2", "r10") \
    HELIUM_FILTER_BY_TWO(a, b, "r4", "r12") HELIUM_FILTER_BY_TWO(a, b, "r6", "lr")
#define HELIUM_STEP_OF_TWO(place) \
    HELIUM_LOAD_STREAMED("q0", "%[a]", place) HELIUM_LOAD_STREAMED("q1", "%[b]", place) HELIUM_TILE_BY_TWO("q0", "q1")

/* These two give 0 if the compiler doesn't know the layer's constants. This one leaves q4 to q7 alone, which
   would have to be saved on the stack. */
CORTEX_INLINE int helium_try_one_in_vectors(const int8_t *a, helium_filters layer, int8_t *results)
{
    if (!HELIUM_KNOWS_FILTERS(layer)) return 0;
    int streamed = helium_count_vectors(layer.terms) - 1;
    int8_t *end = results + layer.filters * layer.result_bytes;
    int32_t share = helium_zero_share(a, layer);
    a += streamed * HELIUM_BYTES;
    CORTEX_PINNED(int8_t *, out, "r1") = results;
    __asm__ volatile(HELIUM_FOR_LAST_TERMS("vpst") HELIUM_LOAD_LAST("q3", "%[a]")
                     "movw lr, #(%c[filters] + 3) / 4\n"
                     "1:\n"
                     ".if %c[loops]\n movw r0, #16 * %c[streamed]\n sub %[a], r0\n .endif\n"
                     "ldm %[table], {r0, r2, r4, r6}\n"
                     HELIUM_STREAM(HELIUM_STEP_OF_ONE, "r12")
                     HELIUM_TILE_BY_ONE("q3")

                     "vmov q0[2], q0[0], r0, r4\n"
                     "vmov q0[3], q0[1], r2, r6\n"
                     ".if %c[w_zero]\n ldr r0, %[share]\n vadd.i32 q0, q0, r0\n .endif\n"
                     ".if %c[keeps_negatives]\n movs r0, #1\n .endif\n"
                     HELIUM_RESCALE("q0", "q1", "q2", "16", "r0")
                     "add %[table], #48\n"
                     "vqmovnb.s32 q0, q0\n"
                     ".if %c[result_bytes] == 1\n" HELIUM_FINISH_HALVES("q0", "%[zero]", "q2") ".endif\n"
                     ".if %c[has_part_tile]\n ldr r0, %[end]\n sub r0, %[out]\n" HELIUM_FOR_FILTERS("r0") ".endif\n"
                     HELIUM_STORE_TILE("[%[out]], #4 * %c[result_bytes]")
                     "le lr, 1b"
                     : [a] "+&r"(a), [w] "+&r"(layer.w), [table] "+&r"(layer.table), [out] "+&r"(out)
                     : [end] "m"(end), [share] "im"(share), [zero] "r"(layer.output.zero),
                       HELIUM_FILTER_OPERANDS(layer, 1, streamed)
                     : "r0", "r2", "r4", "r6", "r12", "lr", "q0", "q1", "q2", "q3", HELIUM_STATE);
    return 1;
}

/* The sums leave 5 registers, if one is kept for a frame pointer. So the end and the shares wait on the stack, and
   `out` lends its register to the loop over the terms. Clang would take a register for each operand in memory. */
CORTEX_INLINE int helium_try_two_in_vectors(const int8_t *first, const int8_t *second, helium_filters layer,
                                            int8_t *results)
{
    if (!HELIUM_KNOWS_FILTERS(layer)) return 0;
    int held = helium_min(helium_count_vectors(layer.terms), 2);
    int streamed = helium_count_vectors(layer.terms) - held;
    int32_t shares[2] = {helium_zero_share(first, layer), helium_zero_share(second, layer)};
    CORTEX_PINNED(int8_t *, end, "r0") = results + layer.filters * layer.result_bytes;
    CORTEX_PINNED(int32_t, a_share, "r2") = shares[0];
    CORTEX_PINNED(int32_t, b_share, "r4") = shares[1];
    CORTEX_PINNED(int8_t *, out, "r1") = results;
    CORTEX_PINNED(const int8_t *, a, "r3") = first + streamed * HELIUM_BYTES;
    CORTEX_PINNED(const int8_t *, b, "r5") = second + streamed * HELIUM_BYTES;
    CORTEX_PINNED(const int8_t *, w, "r9") = layer.w;
    CORTEX_PINNED(const int32_t *, table, "r11") = layer.table;
    __asm__ volatile("push {%[end], %[a_share], %[b_share]}\n"
                     ".if %c[held] == 2\n vldrb.8 q4, [%[a]]\n vldrb.8 q5, [%[b]]\n .endif\n"
                     HELIUM_FOR_LAST_TERMS("vpstt") HELIUM_LOAD_LAST("q6", "%[a]") HELIUM_LOAD_LAST("q7", "%[b]")
                     ".if %c[shifts_right]\n mov r0, #%c[zero]\n vdup.16 q3, r0\n .endif\n"
                     "1:\n"
                     ".if %c[loops]\n"
                     "movw r0, #16 * %c[streamed]\n sub %[a], r0\n sub %[b], r0\n push {%[out]}\n"
                     ".endif\n"
                     "ldm %[table], {r0, r2, r4, r6}\n"
                     "ldm %[table]!, {r8, r10, r12, lr}\n"
                     HELIUM_STREAM(HELIUM_STEP_OF_TWO, "%[out]")
                     ".if %c[loops]\n pop {%[out]}\n .endif\n"
                     ".if %c[held] == 2\n" HELIUM_TILE_BY_TWO("q4", "q5") ".endif\n"
                     HELIUM_TILE_BY_TWO("q6", "q7")

                     "vmov q0[2], q0[0], r0, r4\n"
                     "vmov q0[3], q0[1], r2, r6\n"
                     "vmov q1[2], q1[0], r8, r12\n"
                     "vmov q1[3], q1[1], r10, lr\n"
                     ".if %c[w_zero]\n"
                     "ldr r0, [sp, #4]\n vadd.i32 q0, q0, r0\n"
                     "ldr r0, [sp, #8]\n vadd.i32 q1, q1, r0\n"
                     ".endif\n"
                     ".if %c[shifts_right]\n"
                     "vldrw.u32 q2, [%[table]], #16\n"
                     "vqrdmulh.s32 q0, q0, q2\n"
                     "vqrdmulh.s32 q1, q1, q2\n"
                     "vldrw.u32 q2, [%[table]], #16\n"
                     ".if %c[keeps_negatives]\n"
                     "movs r0, #1\n" HELIUM_LOWER_NEGATIVES("q0", "r0") HELIUM_LOWER_NEGATIVES("q1", "r0")
                     ".endif\n"
                     "vrshl.s32 q0, q0, q2\n"
                     "vrshl.s32 q1, q1, q2\n"
                     ".else\n"
                     HELIUM_RESCALE_BY_ANY("q0", "q2", "q3", "0") HELIUM_RESCALE_BY_ANY("q1", "q2", "q3", "0")
                     "add %[table], #32\n"
                     "mov r0, #%c[zero]\n"
                     "vdup.16 q3, r0\n"
                     ".endif\n"

                     /* Each lane takes one filter's results for both pixels. */
                     "vqmovnb.s32 q0, q0\n"
                     "vqmovnt.s32 q0, q1\n"
                     ".if %c[result_bytes] == 1\n" HELIUM_FINISH_HALVES("q0", "q3", "q2") ".endif\n"
                     "ldr r0, [sp]\n"
                     ".if %c[has_part_tile]\n sub r2, r0, %[out]\n" HELIUM_FOR_FILTERS("r2") ".endif\n"
                     HELIUM_STORE_TILE("[%[out]], #4 * %c[result_bytes]")
                     "vshr.u32 q0, q0, #16\n"
                     ".if %c[filters] - 4 <= 127\n" HELIUM_STORE_TILE("[%[out], #(%c[filters] - 4) * %c[result_bytes]]")
                     ".else\n"
                     "movw r2, #%c[filters] - 4\n"
                     "add r2, %[out], r2, lsl #%c[result_bytes] - 1\n" HELIUM_STORE_TILE("[r2]")
                     ".endif\n"
                     "cmp %[out], r0\n"
                     "blo 1b\n"
                     "add sp, #12"
                     : [a] "+&r"(a), [b] "+&r"(b), [w] "+&r"(w), [table] "+&r"(table), [out] "+&r"(out),
                       [end] "+&r"(end), [a_share] "+&r"(a_share), [b_share] "+&r"(b_share)
                     : [zero] "i"(layer.output.zero), HELIUM_FILTER_OPERANDS(layer, held, streamed)
                     : "r6", "r8", "r10", "r12", "lr", "q0", "q1", "q2", "q3", "q4", "q5", "q6", "q7", HELIUM_STATE);
    return 1;
}

#endif

CORTEX_INLINE void helium_multiply_one(const int8_t *pixel, helium_filters layer, int8_t *out)
{
#if HELIUM_HAS_VECTORS
    if (helium_try_one_in_vectors(pixel, layer, out)) return;
#endif
    helium_multiply_plainly(pixel, layer, out);
}

/* The results of `b` follow those of `a`. */
CORTEX_INLINE void helium_multiply_two(const int8_t *a, const int8_t *b, helium_filters layer, int8_t *out)
{
#if HELIUM_HAS_VECTORS
    if (helium_try_two_in_vectors(a, b, layer, out)) return;
#endif
    helium_multiply_plainly(a, layer, out);
    helium_multiply_plainly(b, layer, out + layer.filters * layer.result_bytes);
}

#endif
