/* The panel of a core with no dual multiply-add. conv.c says what a panel is.

   A word holds one term of two pixels, as `first * 65536 + second`. So one ordinary product with a weight gives both
   pixels' products. Two such products of bytes add up to between -32512 and 32768, and with 32512 added they fit a half
   exactly. The upper halves are summed on their own, and the sum of the lower ones follows from that of the words.

   Each half of a step holds two terms of pixels 0 and 1, and then the same two of pixels 2 and 3. */

enum { CORTEX_HALF_OFFSET = 32512 };

/* The first of a pixel's words. */
CORTEX_INLINE cortex_word *cortex_panel_lane(cortex_word *panel, int pixel)
{
    return panel + (pixel & 2);
}

/* A word's first pixel is put in the lower half too, and the second then pushes it up. */
CORTEX_INLINE void cortex_put_term(cortex_word *lane, unsigned term, int32_t value)
{
    cortex_word *word = lane + term / 2 * (CORTEX_STEP_WORDS / 2) + term % 2;
    *word = (*word << 16) + (uint32_t)value;
}

CORTEX_INLINE void cortex_put_step(cortex_word *step, const int8_t *terms)
{
    CORTEX_UNROLL(2)
    for (int half = 0; half < 2; half++) {
        int32_t first = terms[2 * half], second = terms[2 * half + 1];
        cortex_put_term(step, 2 * half, first);
        cortex_put_term(step, 2 * half + 1, second);
    }
}

CORTEX_INLINE void cortex_fill_step(cortex_word *step, int32_t value)
{
    CORTEX_UNROLL(4)
    for (int term = 0; term < 4; term++) cortex_put_term(step, term, value);
}

/* The running sums of two pixels. */
typedef struct {
    uint32_t words, uppers;
} cortex_pair_sums;

CORTEX_INLINE void cortex_add_two_terms(cortex_pair_sums *sums, const cortex_word *terms, const int8_t *w)
{
    uint32_t both = CORTEX_HALF_OFFSET * 0x10001u + terms[0] * (uint32_t)w[0] + terms[1] * (uint32_t)w[1];
    sums->words += both;
    sums->uppers += both >> 16;
}

/* Adds half a step of all four pixels, and moves both pointers past it. */
CORTEX_INLINE void cortex_add_half_step(cortex_pair_sums *front, cortex_pair_sums *back, const cortex_word **panel,
                                        const int8_t **w)
{
#if CORTEX_HAS_THUMB2
    int32_t weight;
    __asm__ volatile("ldm %[panel]!, {r0-r3}\n\t"
                     "ldrsb %[weight], [%[w]], #1\n\t"
                     "mla r0, r0, %[weight], %[offset]\n\t"
                     "mla r2, r2, %[weight], %[offset]\n\t"
                     "ldrsb %[weight], [%[w]], #1\n\t"
                     "mla r0, r1, %[weight], r0\n\t"
                     "mla r2, r3, %[weight], r2\n\t"
                     "add %[front_words], %[front_words], r0\n\t"
                     "add %[front_uppers], %[front_uppers], r0, lsr #16\n\t"
                     "add %[back_words], %[back_words], r2\n\t"
                     "add %[back_uppers], %[back_uppers], r2, lsr #16"
                     : [panel] "+r"(*panel), [w] "+r"(*w), [weight] "=&r"(weight), [front_words] "+r"(front->words),
                       [front_uppers] "+r"(front->uppers), [back_words] "+r"(back->words),
                       [back_uppers] "+r"(back->uppers)
                     : [offset] "r"(CORTEX_HALF_OFFSET * 0x10001u)
                     : "r0", "r1", "r2", "r3", "memory");
#else
    cortex_add_two_terms(front, *panel, *w);
    cortex_add_two_terms(back, *panel + 2, *w);
    *panel += CORTEX_STEP_WORDS / 2;
    *w += 2;
#endif
}

/* The products of one filter with the first `pixels` pixels, each added to `bias`. It moves `w` past the filter. */
CORTEX_INLINE void cortex_multiply_panel(const cortex_word *panel, int pixels, int steps, const int8_t **w,
                                         int32_t bias, int32_t *sums)
{
    uint32_t start = (uint32_t)bias - 2u * (uint32_t)steps * CORTEX_HALF_OFFSET;
    cortex_pair_sums front = {start * 0x10001u, start}, back = front;
    if (pixels == 4) {
        CORTEX_UNROLL(16)
        for (int half = 0; half < 2 * steps; half++) cortex_add_half_step(&front, &back, &panel, w);
    } else {
        CORTEX_UNROLL(4)
        for (int half = 0; half < 2 * steps; half++) {
            if (pixels == 3) {
                cortex_add_half_step(&front, &back, &panel, w);
                continue;
            }
            cortex_add_two_terms(&front, panel, *w);
            panel += CORTEX_STEP_WORDS / 2;
            *w += 2;
        }
    }

    /* A pixel with no partner is still in the lower half. */
    sums[1] = (int32_t)(front.words - (front.uppers << 16));
    sums[0] = pixels == 1 ? sums[1] : (int32_t)front.uppers;
    sums[3] = (int32_t)(back.words - (back.uppers << 16));
    sums[2] = pixels == 3 ? sums[3] : (int32_t)back.uppers;
}
