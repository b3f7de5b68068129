/* A conv of 16-bit activations with 8-bit weights, done a pixel at a time and four filters at once.

   A layer's sums have 64 bits. But up to 256 products fit in 32, so the inner loops add runs of that many in ordinary
   registers. */
#include "layer.h"

/* The weights of a conv are stored in **blocks**: 8 terms of each of 4 filters. A **run** is 32 blocks. */
enum { CORTEX_I16_FILTERS = 4, CORTEX_I16_TERMS = 8, CORTEX_I16_RUN = 32 };

/* Adds 4 terms of each filter of a block. */
CORTEX_INLINE void cortex_add_half_block(int32_t *sums, const int16_t *x, const int8_t *w)
{
#if CORTEX_HAS_DSP
    uint32_t even, odd, four, two;
#define CORTEX_ADD_FILTER_I16(sum, offset) \
    "ldr %[four], [%[w], #" #offset "]\n\t" \
    "sxtb16 %[two], %[four]\n\t" \
    "smlad %[" #sum "], %[two], %[even], %[" #sum "]\n\t" \
    "sxtb16 %[two], %[four], ror #8\n\t" \
    "smlad %[" #sum "], %[two], %[odd], %[" #sum "]\n\t"
    even = cortex_load_four((const int8_t *)x);
    two = cortex_load_four((const int8_t *)(x + 2));
    __asm__ volatile("pkhtb %[odd], %[two], %[even], asr #16\n\t" /* Terms 1 and 3. */
                     "pkhbt %[even], %[even], %[two], lsl #16\n\t" /* Terms 0 and 2. */
                     CORTEX_ADD_FILTER_I16(a, 0) CORTEX_ADD_FILTER_I16(b, 8)
                     CORTEX_ADD_FILTER_I16(c, 16) CORTEX_ADD_FILTER_I16(d, 24)
                     : [a] "+r"(sums[0]), [b] "+r"(sums[1]), [c] "+r"(sums[2]), [d] "+r"(sums[3]),
                       [even] "+&r"(even), [two] "+&r"(two), [odd] "=&r"(odd), [four] "=&r"(four)
                     : [w] "r"(w) : "cc", "memory");
#else
    CORTEX_UNROLL(4)
    for (int term = 0; term < 4; term++) {
        int32_t value = x[term];
        CORTEX_UNROLL(4)
        for (int filter = 0; filter < CORTEX_I16_FILTERS; filter++) {
            sums[filter] += value * w[filter * CORTEX_I16_TERMS + term];
            CORTEX_SETTLE(sums[filter]);
        }
    }
#endif
}

/* The sums of some blocks, which are at least one and at most a run. */
CORTEX_INLINE void cortex_sum_blocks(int32_t *sums, const int16_t *x, const int8_t *w, int blocks)
{
#if CORTEX_I16_HAS_VECTORS
    CORTEX_PINNED(int32_t, a, "r0") = 0;
    CORTEX_PINNED(int32_t, b, "r2") = 0;
    CORTEX_PINNED(int32_t, c, "r4") = 0;
    CORTEX_PINNED(int32_t, d, "r6") = 0;
    CORTEX_PINNED(const int8_t *, weights, "r1") = w;
    CORTEX_PINNED(const int16_t *, terms, "r3") = x;
    CORTEX_PINNED(int, rounds, "lr") = blocks;
    __asm__ volatile("1: vldrh.16 q0, [r3], #16\n\t"
                     "vldrb.s16 q1, [r1], #8\n\t vmladava.s16 r0, q0, q1\n\t"
                     "vldrb.s16 q1, [r1], #8\n\t vmladava.s16 r2, q0, q1\n\t"
                     "vldrb.s16 q1, [r1], #8\n\t vmladava.s16 r4, q0, q1\n\t"
                     "vldrb.s16 q1, [r1], #8\n\t vmladava.s16 r6, q0, q1\n\t"
                     "le lr, 1b"
                     : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(weights), "+r"(terms), "+r"(rounds)
                     : : "q0", "q1", "cc", "memory");
    sums[0] = a;
    sums[1] = b;
    sums[2] = c;
    sums[3] = d;
#else
    const int16_t *end = x + blocks * CORTEX_I16_TERMS;
    sums[0] = sums[1] = sums[2] = sums[3] = 0;
    do {
        cortex_add_half_block(sums, x, w);
        cortex_add_half_block(sums, x + 4, w + 4);
        x += CORTEX_I16_TERMS;
        w += CORTEX_I16_FILTERS * CORTEX_I16_TERMS;
        CORTEX_SETTLE(x);
        CORTEX_SETTLE(w);
    } while (x != end);
#endif
}

/* Copies the channels of one tap, or else zeros if `from` is NULL. */
CORTEX_INLINE void cortex_copy_tap(int16_t *to, const int16_t *from, int channels)
{
#if CORTEX_I16_HAS_VECTORS
    if (from != NULL) {
        __asm__ volatile("dlstp.16 lr, %[channels]\n\t"
                         "1: vldrh.16 q0, [%[from]], #16\n\t"
                         "vstrh.16 q0, [%[to]], #16\n\t"
                         "letp lr, 1b"
                         : [to] "+&r"(to), [from] "+&r"(from) : [channels] "r"(channels) : "q0", "lr", "cc", "memory");
        return;
    }
#endif
    /* Settling keeps these from becoming calls of the library, which may copy a byte at a time. */
    if (from == NULL) CORTEX_REPEAT(channels, 4, { *to++ = 0; CORTEX_SETTLE(to); });
    else CORTEX_REPEAT(channels, 8, { *to++ = *from++; CORTEX_SETTLE(to); });
}

/* The terms of a window, in whole blocks. Zeros among the weights cancel whatever follows them in the scratch. */
CORTEX_INLINE const int16_t *cortex_terms_i16(cortex_window window, cortex_position at, int16_t *scratch)
{
    int channels = window.channels / 2;
    int is_one_pixel = window.down.taps * window.across.taps == 1 && !window.down.is_padded && !window.across.is_padded;
    if (is_one_pixel && channels % CORTEX_I16_TERMS == 0) return cortex_tap_i16(window, at, 0, 0);

    int16_t *to = scratch;
    for (int down = 0; down < window.down.taps; down++)
        for (int across = 0; across < window.across.taps; across++, to += channels)
            cortex_copy_tap(to, cortex_tap_i16(window, at, down, across), channels);
    return scratch;
}

CORTEX_INLINE void cortex_conv_i16(const int16_t *x, const int8_t *w, const int64_t *bias, const int32_t *scales,
                                   int16_t *out, void *scratch, const int32_t *geometry, int filters, int blocks,
                                   int32_t low, int32_t high, int is_backward, int rows, int out_rows, int pad_above)
{
    cortex_window window = cortex_window_of_rows(geometry, rows, out_rows, pad_above, is_backward);
    cortex_position at = cortex_first_position(window, (const int8_t *)x);
    int pixels = cortex_count_positions(window);
    for (int done = 0; done < pixels; done++) {
        const int16_t *terms = cortex_terms_i16(window, at, (int16_t *)scratch);
        int16_t *results = out + (ptrdiff_t)(is_backward ? pixels - 1 - done : done) * filters;
        const int8_t *block = w;
        for (int first = 0; first < filters; first += CORTEX_I16_FILTERS) {
            /* The last run is added with the bias, so a layer of one run has no totals. */
            int32_t sums[CORTEX_I16_FILTERS];
            int64_t totals[CORTEX_I16_FILTERS] = {0, 0, 0, 0};
            int summed = 0;
            for (; blocks - summed > CORTEX_I16_RUN; summed += CORTEX_I16_RUN) {
                cortex_sum_blocks(sums, terms + summed * CORTEX_I16_TERMS, block, CORTEX_I16_RUN);
                block += CORTEX_I16_RUN * CORTEX_I16_FILTERS * CORTEX_I16_TERMS;
                CORTEX_UNROLL(4)
                for (int filter = 0; filter < CORTEX_I16_FILTERS; filter++) totals[filter] += sums[filter];
            }
            cortex_sum_blocks(sums, terms + summed * CORTEX_I16_TERMS, block, blocks - summed);
            block += (blocks - summed) * CORTEX_I16_FILTERS * CORTEX_I16_TERMS;

            CORTEX_UNROLL(4)
            for (int filter = 0; filter < CORTEX_I16_FILTERS; filter++) {
                int own = first + filter;
                if (filters % CORTEX_I16_FILTERS != 0 && own >= filters) break;
                uint64_t sum = (uint64_t)bias[own] + (uint64_t)(totals[filter] + sums[filter]);
                results[own] = cortex_requantize_i16(sum, scales + 2 * own, low, high);
            }
        }
        cortex_advance(window, (const int8_t *)x, &at);
    }
}
