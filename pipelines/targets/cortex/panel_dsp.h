/* The panel of a core with the DSP extension. conv.c says what a panel is.

   A step holds two words for each pixel: its terms 0 and 2 as halves, and then its terms 1 and 3. `sxtb16` spreads a
   word of weights in the same way, and `smlad` adds two products at once. That is 13 instructions for 16 products. */

/* How many steps a loop puts, and adds, in each round. */
enum { CORTEX_PUT_ROUND = 16, CORTEX_ADD_ROUND = 16 };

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

/* Puts four terms of a pixel, and moves `lane` to the next step. */
CORTEX_INLINE void cortex_put_step(cortex_word **lane, const int8_t *terms)
{
    uint32_t four = cortex_load_four(terms);
    uint32_t odd;
    __asm__ volatile("sxtb16 %[odd], %[four], ror #8\n\t"
                     "sxtb16 %[four], %[four]\n\t"
                     "strd %[four], %[odd], [%[lane]], #32"
                     : [lane] "+&r"(*lane), [four] "+&r"(four), [odd] "=&r"(odd) : : "memory");
}

/* The same, for four terms of one value. */
CORTEX_INLINE void cortex_fill_step(cortex_word **lane, int32_t value)
{
    (*lane)[0] = (*lane)[1] = (uint16_t)value * 0x10001u;
    *lane += CORTEX_STEP_WORDS;
}

/* The running sums of the pixels. */
typedef struct {
    int32_t a, b, c, d;
} cortex_running;

CORTEX_INLINE cortex_running cortex_start_sums(const int32_t *sums, int pixels, int steps)
{
    cortex_running running = {sums[0], sums[1], sums[2], sums[3]};
    (void)pixels;
    (void)steps;
    return running;
}

CORTEX_INLINE void cortex_finish_sums(cortex_running running, int pixels, int32_t *sums)
{
    sums[0] = running.a;
    sums[1] = running.b;
    sums[2] = running.c;
    sums[3] = running.d;
    (void)pixels;
}

#define CORTEX_SPREAD_WEIGHTS \
    "ldr %[even], [%[w]], #4\n\t" \
    "sxtb16 %[odd], %[even], ror #8\n\t" \
    "sxtb16 %[even], %[even]\n\t"
#define CORTEX_ADD_FOUR(sum, first, second) \
    "smlad %[" #sum "], %[even], " #first ", %[" #sum "]\n\t" \
    "smlad %[" #sum "], %[odd], " #second ", %[" #sum "]\n\t"
#define CORTEX_STEP_OPERANDS [w] "+r"(*w), [panel] "+r"(*panel), [even] "=&r"(even), [odd] "=&r"(odd), [a] "+r"(sums->a)

/* This takes 12 registers, of the 13 that a frame pointer leaves. */
CORTEX_INLINE void cortex_add_full_step(cortex_running *sums, const cortex_word **steps, const int8_t **weights)
{
    CORTEX_PINNED(const cortex_word *, panel, "r4") = *steps;
    CORTEX_PINNED(const int8_t *, w, "r5") = *weights;
    CORTEX_PINNED(int32_t, a, "r6") = sums->a;
    CORTEX_PINNED(int32_t, b, "r8") = sums->b;
    CORTEX_PINNED(int32_t, c, "r10") = sums->c;
    CORTEX_PINNED(int32_t, d, "r11") = sums->d;
    CORTEX_PINNED(uint32_t, even, "r12");
    CORTEX_PINNED(uint32_t, odd, "lr");
    __asm__ volatile(CORTEX_SPREAD_WEIGHTS
                     "ldm %[panel]!, {r0-r3}\n\t" CORTEX_ADD_FOUR(a, r0, r1) CORTEX_ADD_FOUR(b, r2, r3)
                     "ldm %[panel]!, {r0-r3}\n\t" CORTEX_ADD_FOUR(c, r0, r1) CORTEX_ADD_FOUR(d, r2, r3)
                     : [w] "+r"(w), [panel] "+r"(panel), [even] "=&r"(even), [odd] "=&r"(odd),
                       [a] "+r"(a), [b] "+r"(b), [c] "+r"(c), [d] "+r"(d)
                     : : "r0", "r1", "r2", "r3", "cc", "memory");
    cortex_running added = {a, b, c, d};
    *sums = added;
    *steps = panel;
    *weights = w;
}

/* Adds one step of the first `pixels` pixels, and moves both pointers past it. */
CORTEX_INLINE void cortex_add_step(cortex_running *sums, int pixels, const cortex_word **panel, const int8_t **w)
{
    uint32_t even, odd;
    if (pixels == 4)
        cortex_add_full_step(sums, panel, w);
    else if (pixels == 3)
        __asm__ volatile(CORTEX_SPREAD_WEIGHTS
                         "ldm %[panel]!, {r0-r3}\n\t" CORTEX_ADD_FOUR(a, r0, r1) CORTEX_ADD_FOUR(b, r2, r3)
                         "ldrd r0, r1, [%[panel]], #16\n\t" CORTEX_ADD_FOUR(c, r0, r1)
                         : CORTEX_STEP_OPERANDS, [b] "+r"(sums->b), [c] "+r"(sums->c)
                         : : "r0", "r1", "r2", "r3", "cc", "memory");
    else if (pixels == 2)
        __asm__ volatile(CORTEX_SPREAD_WEIGHTS
                         "ldrd r0, r1, [%[panel]], #8\n\t" CORTEX_ADD_FOUR(a, r0, r1)
                         "ldrd r0, r1, [%[panel]], #24\n\t" CORTEX_ADD_FOUR(b, r0, r1)
                         : CORTEX_STEP_OPERANDS, [b] "+r"(sums->b) : : "r0", "r1", "cc", "memory");
    else
        __asm__ volatile(CORTEX_SPREAD_WEIGHTS
                         "ldrd r0, r1, [%[panel]], #32\n\t" CORTEX_ADD_FOUR(a, r0, r1)
                         : CORTEX_STEP_OPERANDS : : "r0", "r1", "cc", "memory");
}
