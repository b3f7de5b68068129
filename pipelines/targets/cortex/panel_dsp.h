/* The panel of a core with the DSP extension. conv.c says what a panel is.

   A step holds two words for each pixel: its terms 0 and 2 as halves, and then its terms 1 and 3. `sxtb16` spreads a
   word of weights in the same way, and `smlad` adds two products at once. That is 13 instructions for 16 products. */

typedef int16_t CORTEX_MAY_ALIAS cortex_half;

/* The first of a pixel's words. */
CORTEX_INLINE cortex_word *cortex_panel_lane(cortex_word *panel, int pixel)
{
    return panel + 2 * pixel;
}

CORTEX_INLINE void cortex_put_term(cortex_word *lane, unsigned term, int32_t value)
{
    cortex_half *pair = (cortex_half *)(lane + term / 4 * CORTEX_STEP_WORDS + term % 2);
    pair[term / 2 % 2] = (int16_t)value;
}

CORTEX_INLINE void cortex_put_step(cortex_word *step, const int8_t *terms)
{
    uint32_t four = cortex_load_four(terms);
    uint32_t odd;
    __asm__("sxtb16 %[odd], %[four], ror #8\n\t"
            "sxtb16 %[four], %[four]\n\t"
            "strd %[four], %[odd], %[pair]"
            : [four] "+r"(four), [odd] "=&r"(odd), [pair] "=m"(*(cortex_word(*)[2])step));
}

CORTEX_INLINE void cortex_fill_step(cortex_word *step, int32_t value)
{
    step[0] = step[1] = (uint16_t)value * 0x10001u;
}

#define CORTEX_SPREAD_WEIGHTS \
    "ldr %[even], [%[w]], #4\n\t" \
    "sxtb16 %[odd], %[even], ror #8\n\t" \
    "sxtb16 %[even], %[even]\n\t"
#define CORTEX_ADD_FOUR(sum, first, second) \
    "smlad %[" #sum "], %[even], " #first ", %[" #sum "]\n\t" \
    "smlad %[" #sum "], %[odd], " #second ", %[" #sum "]\n\t"
#define CORTEX_STEP_OPERANDS [w] "+r"(*w), [panel] "+r"(panel), [even] "=&r"(even), [odd] "=&r"(odd), [a] "+r"(a)

/* The products of one filter with the first `pixels` pixels, each added to `bias`. It moves `w` past the filter. */
CORTEX_INLINE void cortex_multiply_panel(const cortex_word *panel, int pixels, int steps, const int8_t **w,
                                         int32_t bias, int32_t *sums)
{
    int32_t a = bias, b = bias, c = bias, d = bias;
    uint32_t even, odd;
    if (pixels == 4) {
        CORTEX_UNROLL(16)
        for (int step = 0; step < steps; step++)
            __asm__ volatile(CORTEX_SPREAD_WEIGHTS
                             "ldm %[panel]!, {r0-r3}\n\t" CORTEX_ADD_FOUR(a, r0, r1) CORTEX_ADD_FOUR(b, r2, r3)
                             "ldm %[panel]!, {r0-r3}\n\t" CORTEX_ADD_FOUR(c, r0, r1) CORTEX_ADD_FOUR(d, r2, r3)
                             : CORTEX_STEP_OPERANDS, [b] "+r"(b), [c] "+r"(c), [d] "+r"(d)
                             : : "r0", "r1", "r2", "r3", "cc", "memory");
    } else if (pixels == 3) {
        CORTEX_UNROLL(4)
        for (int step = 0; step < steps; step++)
            __asm__ volatile(CORTEX_SPREAD_WEIGHTS
                             "ldm %[panel]!, {r0-r3}\n\t" CORTEX_ADD_FOUR(a, r0, r1) CORTEX_ADD_FOUR(b, r2, r3)
                             "ldrd r0, r1, [%[panel]], #16\n\t" CORTEX_ADD_FOUR(c, r0, r1)
                             : CORTEX_STEP_OPERANDS, [b] "+r"(b), [c] "+r"(c)
                             : : "r0", "r1", "r2", "r3", "cc", "memory");
    } else if (pixels == 2) {
        CORTEX_UNROLL(4)
        for (int step = 0; step < steps; step++)
            __asm__ volatile(CORTEX_SPREAD_WEIGHTS
                             "ldrd r0, r1, [%[panel]], #8\n\t" CORTEX_ADD_FOUR(a, r0, r1)
                             "ldrd r0, r1, [%[panel]], #24\n\t" CORTEX_ADD_FOUR(b, r0, r1)
                             : CORTEX_STEP_OPERANDS, [b] "+r"(b) : : "r0", "r1", "cc", "memory");
    } else {
        CORTEX_UNROLL(8)
        for (int step = 0; step < steps; step++)
            __asm__ volatile(CORTEX_SPREAD_WEIGHTS
                             "ldrd r0, r1, [%[panel]], #32\n\t" CORTEX_ADD_FOUR(a, r0, r1)
                             : CORTEX_STEP_OPERANDS : : "r0", "r1", "cc", "memory");
    }
    sums[0] = a;
    sums[1] = b;
    sums[2] = c;
    sums[3] = d;
}
