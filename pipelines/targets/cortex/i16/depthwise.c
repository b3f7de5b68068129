/* A conv of each channel of 16-bit activations with its own filter, done a pixel at a time and four channels at once.

   The scratch lists the address of each tap, which is NULL in the padding. The weights are stored in the order that they
   are used: for each four channels, for each tap, a byte for each of those channels. */
#include "layer.h"

typedef const int16_t *CORTEX_MAY_ALIAS cortex_address_i16;

/* The sums of `count` channels from `first` on, which is at most 4. They fit in 32 bits, as there are at most 256 taps. */
CORTEX_INLINE void cortex_sum_taps(int32_t *sums, const cortex_address_i16 *list, int taps, int first, int count,
                                   const int8_t *w)
{
#if CORTEX_I16_HAS_VECTORS
    if (count == 4) {
        uintptr_t tap;
        __asm__ volatile("vmov.i32 q2, #0\n\t"
                         "dls lr, %[taps]\n\t"
                         "1: ldr %[tap], [%[list]], #4\n\t"
                         "vldrb.s32 q1, [%[w]], #4\n\t"
                         "cbz %[tap], 2f\n\t"
                         "add %[tap], %[offset]\n\t"
                         "vldrh.s32 q0, [%[tap]]\n\t"
                         "vmul.i32 q0, q0, q1\n\t"
                         "vadd.i32 q2, q2, q0\n\t"
                         "2: le lr, 1b\n\t"
                         "vstrw.32 q2, [%[sums]]"
                         : [list] "+&r"(list), [w] "+&l"(w), [tap] "=&l"(tap)
                         : [taps] "r"(taps), [offset] "r"(2 * first), [sums] "r"(sums)
                         : "q0", "q1", "q2", "lr", "cc", "memory");
        return;
    }
#endif
    sums[0] = sums[1] = sums[2] = sums[3] = 0;
    CORTEX_UNROLL(9)
    for (int tap = 0; tap < taps; tap++, w += 4) {
        if (list[tap] == NULL) continue;
        const int16_t *x = list[tap] + first;
        CORTEX_SETTLE(x);
        CORTEX_UNROLL(4)
        for (int channel = 0; channel < count; channel++) {
            sums[channel] += x[channel] * w[channel];
            CORTEX_SETTLE(sums[channel]);
        }
    }
}

/* A layer's filters, and how its results are bounded. */
typedef struct {
    const int8_t *w;
    const int64_t *bias;
    const int32_t *scales;
    int taps;
    int32_t low, high;
} cortex_filters_i16;

CORTEX_INLINE void cortex_depthwise_channels_i16(const cortex_address_i16 *list, cortex_filters_i16 filters, int first,
                                                 int count, int16_t *results)
{
    int32_t sums[4];
    cortex_sum_taps(sums, list, filters.taps, first, count, filters.w + first * filters.taps);
    CORTEX_UNROLL(4)
    for (int channel = 0; channel < count; channel++) {
        int own = first + channel;
        uint64_t sum = (uint64_t)filters.bias[own] + (uint64_t)(int64_t)sums[channel];
        results[own] = cortex_requantize_i16(sum, filters.scales + 2 * own, filters.low, filters.high);
    }
}

CORTEX_INLINE void cortex_depthwise_i16(const int16_t *x, const int8_t *w, const int64_t *bias, const int32_t *scales,
                                        int16_t *out, void *scratch, const int32_t *geometry, int32_t low, int32_t high,
                                        int is_backward, int rows, int out_rows, int pad_above)
{
    cortex_window window = cortex_window_of_rows(geometry, rows, out_rows, pad_above, is_backward);
    cortex_filters_i16 filters = {w, bias, scales, window.down.taps * window.across.taps, low, high};
    cortex_address_i16 *list = (cortex_address_i16 *)scratch;
    int channels = window.channels / 2;

    cortex_position at = cortex_first_position(window, (const int8_t *)x);
    int pixels = cortex_count_positions(window);
    for (int done = 0; done < pixels; done++) {
        for (int down = 0; down < window.down.taps; down++)
            for (int across = 0; across < window.across.taps; across++)
                list[down * window.across.taps + across] = cortex_tap_i16(window, at, down, across);

        int16_t *results = out + (ptrdiff_t)(is_backward ? pixels - 1 - done : done) * channels;
        for (int first = 0; first + 4 <= channels; first += 4)
            cortex_depthwise_channels_i16(list, filters, first, 4, results);
        if (channels % 4 != 0) cortex_depthwise_channels_i16(list, filters, channels / 4 * 4, channels % 4, results);
        cortex_advance(window, (const int8_t *)x, &at);
    }
}
