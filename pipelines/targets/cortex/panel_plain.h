/* The panel of a core with no dual multiply-add. conv.c says what a panel is.

   A word holds one term of two pixels, as `first * 65536 + second`. So one ordinary product with a weight gives both
   pixels' products. Two such products of bytes add up to between -32512 and 32768, and with 32512 added they fit a half
   exactly. The upper halves are summed on their own, and the sum of the lower ones follows from that of the words.

   Each half of a step holds two terms of pixels 0 and 1, and then the same two of pixels 2 and 3. */

/* How many steps a loop puts, and adds, in each round. */
enum { CORTEX_PUT_ROUND = 4, CORTEX_ADD_ROUND = CORTEX_HAS_THUMB2 ? 8 : 2 };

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

/* Puts two terms of a pixel, and moves `lane` on by half a step. */
CORTEX_INLINE void cortex_put_two_terms(cortex_word **lane, int32_t first, int32_t second)
{
#if CORTEX_HAS_THUMB2
    uint32_t one, other;
    __asm__ volatile("ldrd %[one], %[other], [%[lane]]\n\t"
                     "add %[one], %[first], %[one], lsl #16\n\t"
                     "add %[other], %[second], %[other], lsl #16\n\t"
                     "strd %[one], %[other], [%[lane]], #16"
                     : [lane] "+&r"(*lane), [one] "=&r"(one), [other] "=&r"(other)
                     : [first] "r"(first), [second] "r"(second) : "memory");
#else
    cortex_put_term(*lane, 0, first);
    cortex_put_term(*lane, 1, second);
    *lane += CORTEX_STEP_WORDS / 2;
#endif
}

/* Puts four terms of a pixel, and moves `lane` to the next step. */
CORTEX_INLINE void cortex_put_step(cortex_word **lane, const int8_t *terms)
{
    cortex_put_two_terms(lane, terms[0], terms[1]);
    cortex_put_two_terms(lane, terms[2], terms[3]);
}

/* The same, for four terms of one value. */
CORTEX_INLINE void cortex_fill_step(cortex_word **lane, int32_t value)
{
    cortex_put_two_terms(lane, value, value);
    cortex_put_two_terms(lane, value, value);
}

/* The running sums of two pixels. */
typedef struct {
    uint32_t words, uppers;
} cortex_pair_sums;

typedef struct {
    cortex_pair_sums front, back;
} cortex_running;

/* The offsets of all the steps are taken off first. */
CORTEX_INLINE cortex_pair_sums cortex_start_pair(int32_t first, int32_t second, int steps)
{
    uint32_t offsets = 2u * (uint32_t)steps * CORTEX_HALF_OFFSET;
    uint32_t upper = (uint32_t)first - offsets;
    cortex_pair_sums pair = {(upper << 16) + ((uint32_t)second - offsets), upper};
    return pair;
}

/* A pixel with no partner is still in the lower half. */
CORTEX_INLINE cortex_running cortex_start_sums(const int32_t *sums, int pixels, int steps)
{
    cortex_running running;
    running.front = cortex_start_pair(sums[0], pixels == 1 ? sums[0] : sums[1], steps);
    running.back = cortex_start_pair(sums[2], pixels == 3 ? sums[2] : sums[3], steps);
    return running;
}

CORTEX_INLINE void cortex_finish_sums(cortex_running running, int pixels, int32_t *sums)
{
    sums[1] = (int32_t)(running.front.words - (running.front.uppers << 16));
    sums[0] = pixels == 1 ? sums[1] : (int32_t)running.front.uppers;
    sums[3] = (int32_t)(running.back.words - (running.back.uppers << 16));
    sums[2] = pixels == 3 ? sums[3] : (int32_t)running.back.uppers;
}

CORTEX_INLINE void cortex_add_two_terms(cortex_pair_sums *sums, const cortex_word *terms, const int8_t *w)
{
    uint32_t both = CORTEX_HALF_OFFSET * 0x10001u + terms[0] * (uint32_t)w[0] + terms[1] * (uint32_t)w[1];
    sums->words += both;
    sums->uppers += both >> 16;
}

#define CORTEX_ADD_PAIR(pair, both) \
    "add %[" #pair "_words], %[" #pair "_words], " #both "\n\t" \
    "add %[" #pair "_uppers], %[" #pair "_uppers], " #both ", lsr #16\n\t"
#define CORTEX_STEP_OPERANDS \
    [panel] "+r"(*panel), [w] "+r"(*w), [weight] "=&r"(weight), [front_words] "+r"(sums->front.words), \
    [front_uppers] "+r"(sums->front.uppers)

CORTEX_INLINE void cortex_add_half_step(cortex_running *sums, int pixels, const cortex_word **panel, const int8_t **w)
{
#if CORTEX_HAS_THUMB2
    int32_t weight;
    if (pixels > 2)
        __asm__ volatile("ldm %[panel]!, {r0-r3}\n\t"
                         "ldrsb %[weight], [%[w]], #1\n\t"
                         "mla r0, r0, %[weight], %[offset]\n\t"
                         "mla r2, r2, %[weight], %[offset]\n\t"
                         "ldrsb %[weight], [%[w]], #1\n\t"
                         "mla r0, r1, %[weight], r0\n\t"
                         "mla r2, r3, %[weight], r2\n\t"
                         CORTEX_ADD_PAIR(front, r0) CORTEX_ADD_PAIR(back, r2)
                         : CORTEX_STEP_OPERANDS, [back_words] "+r"(sums->back.words),
                           [back_uppers] "+r"(sums->back.uppers)
                         : [offset] "r"(CORTEX_HALF_OFFSET * 0x10001u)
                         : "r0", "r1", "r2", "r3", "memory");
    else
        __asm__ volatile("ldrd r0, r1, [%[panel]], #16\n\t"
                         "ldrsb %[weight], [%[w]], #1\n\t"
                         "mla r0, r0, %[weight], %[offset]\n\t"
                         "ldrsb %[weight], [%[w]], #1\n\t"
                         "mla r0, r1, %[weight], r0\n\t"
                         CORTEX_ADD_PAIR(front, r0)
                         : CORTEX_STEP_OPERANDS
                         : [offset] "r"(CORTEX_HALF_OFFSET * 0x10001u)
                         : "r0", "r1", "memory");
#else
    cortex_add_two_terms(&sums->front, *panel, *w);
    if (pixels > 2) cortex_add_two_terms(&sums->back, *panel + 2, *w);
    *panel += CORTEX_STEP_WORDS / 2;
    *w += 2;
#endif
}

/* Adds one step of the first `pixels` pixels, and moves both pointers past it. */
CORTEX_INLINE void cortex_add_step(cortex_running *sums, int pixels, const cortex_word **panel, const int8_t **w)
{
    cortex_add_half_step(sums, pixels, panel, w);
    cortex_add_half_step(sums, pixels, panel, w);
}
