/* A product of a matrix with one vector at a time, four results at once.

   Each weight is used once, so it is read where it lies, and there is no scratch. The weights are stored in **blocks**
   of 16: four terms of each of four filters. The blocks of those filters follow each other. */
#include "fixed_point.h"

/* Adds one block, of which only the first `terms` terms are real, and moves `w` past it. */
CORTEX_INLINE void cortex_add_block(int32_t *sums, const int8_t *x, int terms, const int8_t **w)
{
#if CORTEX_HAS_DSP
    if (terms == 4) {
        uint32_t even = cortex_load_four(x);
        uint32_t odd, spread;
#define CORTEX_ADD_FILTER(sum, weights) \
    "sxtb16 %[spread], " #weights "\n\t" \
    "smlad %[" #sum "], %[spread], %[even], %[" #sum "]\n\t" \
    "sxtb16 %[spread], " #weights ", ror #8\n\t" \
    "smlad %[" #sum "], %[spread], %[odd], %[" #sum "]\n\t"
        __asm__ volatile("sxtb16 %[odd], %[even], ror #8\n\t"
                         "sxtb16 %[even], %[even]\n\t"
                         "ldm %[w]!, {r0-r3}\n\t"
                         CORTEX_ADD_FILTER(a, r0) CORTEX_ADD_FILTER(b, r1)
                         CORTEX_ADD_FILTER(c, r2) CORTEX_ADD_FILTER(d, r3)
                         : [a] "+r"(sums[0]), [b] "+r"(sums[1]), [c] "+r"(sums[2]), [d] "+r"(sums[3]), [w] "+r"(*w),
                           [even] "+r"(even), [odd] "=&r"(odd), [spread] "=&r"(spread)
                         : : "r0", "r1", "r2", "r3", "cc", "memory");
        return;
    }
#endif
    CORTEX_UNROLL(4)
    for (int term = 0; term < terms; term++) {
        int32_t value = x[term];
        CORTEX_UNROLL(4)
        for (int filter = 0; filter < 4; filter++) {
            sums[filter] = cortex_wrapping_add(sums[filter], value * (*w)[4 * filter + term]);
            CORTEX_SETTLE(sums[filter]);
        }
    }
    *w += 16;
}

/* Adds all the products of four filters, and moves `w` past them. */
CORTEX_INLINE void cortex_add_filters(int32_t *sums, const int8_t *x, int terms, const int8_t **w)
{
    enum { ROUND = CORTEX_HAS_DSP ? 32 : 16 };
    const int8_t *end = x + terms / ROUND * ROUND;
    if (terms >= ROUND) do {
        CORTEX_UNROLL(8)
        for (int term = 0; term < ROUND; term += 4) cortex_add_block(sums, x + term, 4, w);
        x += ROUND;
        CORTEX_SETTLE(x);
        CORTEX_SETTLE(*w);
    } while (x != end);

    int rest = terms % ROUND;
    CORTEX_UNROLL(8)
    for (int block = 0; block < rest / 4; block++) cortex_add_block(sums, x + 4 * block, 4, w);
    if (rest % 4 != 0) cortex_add_block(sums, x + rest / 4 * 4, rest % 4, w);
}

/* `bias` is padded to a multiple of four. `scales` holds a multiplier and a shift, for each filter or for them all. The
   results have 16 bits if `is_wide`. */
CORTEX_INLINE void cortex_dense(const int8_t *x, const int8_t *w, const int32_t *bias, const int32_t *scales, void *out,
                                int rows, int terms, int filters, int has_own_scales, int32_t w_zero, int32_t zero,
                                int32_t low, int32_t high, int is_encoded, int is_wide)
{
    cortex_output output = {zero, low, high, is_encoded};
    for (int row = 0; row < rows; row++) {
        const int8_t *vector = x + (ptrdiff_t)row * terms;
        /* The filters' zero point takes the same from each sum. */
        uint32_t share = 0;
        if (w_zero != 0)
            for (int term = 0; term < terms; term++) share -= (uint32_t)(w_zero * vector[term]);

        const int8_t *block = w;
        for (int first = 0; first < filters; first += 4) {
            int32_t sums[4] = {bias[first], bias[first + 1], bias[first + 2], bias[first + 3]};
            cortex_add_filters(sums, vector, terms, &block);

            CORTEX_UNROLL(4)
            for (int filter = 0; filter < 4; filter++) {
                if (filters % 4 != 0 && first + filter >= filters) break;
                const int32_t *scale = has_own_scales ? scales + 2 * (first + filter) : scales;
                int32_t sum = cortex_wrapping_add(sums[filter], (int32_t)share);
                int32_t result = cortex_requantize(sum, scale[0], scale[1], output);
                ptrdiff_t place = (ptrdiff_t)row * filters + first + filter;
                if (is_wide) ((int16_t *)out)[place] = (int16_t)result;
                else ((int8_t *)out)[place] = (int8_t)result;
            }
        }
    }
}

/* Each row of `x` has filters of its own, and the sums are stored as they are. */
CORTEX_INLINE void cortex_row_sums(const int8_t *x, const int8_t *w, int32_t *out, int rows, int terms, int filters)
{
    for (ptrdiff_t row = 0; row < rows; row++) {
        for (int first = 0; first < filters; first += 4) {
            int32_t sums[4] = {0, 0, 0, 0};
            cortex_add_filters(sums, x + row * terms, terms, &w);
            CORTEX_UNROLL(4)
            for (int filter = 0; filter < 4; filter++)
                if (filters % 4 == 0 || first + filter < filters) out[row * filters + first + filter] = sums[filter];
        }
    }
}
