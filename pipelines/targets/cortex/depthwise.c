/* A conv of each channel with its own filter, done a pixel at a time and four channels at once.

   The weights are stored as halves, in the order that they are used: for each four channels, for each two taps, for
   each of those channels, its two weights. So with the DSP extension, one instruction adds both taps of a channel.

   A window that lies inside the image finds its taps at constant offsets. Any other has a list of their addresses in
   the scratch, in which a tap in the padding points to a pixel of zero points. */
#include "fixed_point.h"
#include "window.h"

/* The most taps that are unrolled. A larger window always goes by the list. */
enum { CORTEX_UNROLLED_TAPS = 26 };

typedef const int8_t *CORTEX_MAY_ALIAS cortex_tap_address;

CORTEX_INLINE void cortex_add_tap(int32_t *sums, int count, const int8_t *tap, const int16_t *w)
{
    CORTEX_UNROLL(4)
    for (int channel = 0; channel < count; channel++) {
        sums[channel] = cortex_wrapping_add(sums[channel], tap[channel] * w[2 * channel]);
        CORTEX_SETTLE(sums[channel]);
    }
}

/* Adds two taps of `count` channels, or just the first if `is_pair` is 0. It moves `w` past their weights. */
CORTEX_INLINE void cortex_add_taps(int32_t *sums, int count, const int8_t *first, const int8_t *second, int is_pair,
                                   const int16_t **w)
{
#if CORTEX_HAS_DSP
    if (count == 4) {
        uint32_t one = cortex_load_four(first);
        uint32_t spare, w0, w1;
        if (is_pair) {
            uint32_t other = cortex_load_four(second);
            __asm__ volatile("pkhbt %[spare], %[one], %[other], lsl #16\n\t" /* Channels 0 and 1 of both taps. */
                             "pkhtb %[other], %[other], %[one], asr #16\n\t" /* Channels 2 and 3. */
                             "ldrd %[w0], %[w1], [%[w]], #8\n\t"
                             "sxtb16 %[one], %[spare]\n\t"
                             "smlad %[a], %[one], %[w0], %[a]\n\t"
                             "sxtb16 %[one], %[spare], ror #8\n\t"
                             "smlad %[b], %[one], %[w1], %[b]\n\t"
                             "ldrd %[w0], %[w1], [%[w]], #8\n\t"
                             "sxtb16 %[one], %[other]\n\t"
                             "smlad %[c], %[one], %[w0], %[c]\n\t"
                             "sxtb16 %[one], %[other], ror #8\n\t"
                             "smlad %[d], %[one], %[w1], %[d]"
                             : [a] "+r"(sums[0]), [b] "+r"(sums[1]), [c] "+r"(sums[2]), [d] "+r"(sums[3]), [w] "+r"(*w),
                               [one] "+r"(one), [other] "+r"(other), [spare] "=&r"(spare), [w0] "=&r"(w0), [w1] "=&r"(w1)
                             : : "cc", "memory");
        } else {
            __asm__ volatile("sxtb16 %[spare], %[one], ror #8\n\t"
                             "sxtb16 %[one], %[one]\n\t"
                             "ldrd %[w0], %[w1], [%[w]], #8\n\t"
                             "smlabb %[a], %[one], %[w0], %[a]\n\t"
                             "smlabb %[b], %[spare], %[w1], %[b]\n\t"
                             "ldrd %[w0], %[w1], [%[w]], #8\n\t"
                             "smlatb %[c], %[one], %[w0], %[c]\n\t"
                             "smlatb %[d], %[spare], %[w1], %[d]"
                             : [a] "+r"(sums[0]), [b] "+r"(sums[1]), [c] "+r"(sums[2]), [d] "+r"(sums[3]), [w] "+r"(*w),
                               [one] "+r"(one), [spare] "=&r"(spare), [w0] "=&r"(w0), [w1] "=&r"(w1)
                             : : "cc", "memory");
        }
        return;
    }
#endif
    cortex_add_tap(sums, count, first, *w);
    if (is_pair) cortex_add_tap(sums, count, second, *w + 1);
    *w += 8;
}

/* Where the taps of one window lie. */
typedef struct {
    int is_listed;
    const cortex_tap_address *list;
    ptrdiff_t channel;      /* With a list, the next channel to compute. */
    const int8_t *corner;   /* Without one, that channel of the first tap. */
} cortex_taps;

CORTEX_INLINE const int8_t *cortex_tap(cortex_window window, cortex_taps taps, int tap)
{
    if (taps.is_listed) {
        const int8_t *address = taps.list[tap] + taps.channel;
        if (!CORTEX_HAS_DSP) CORTEX_SETTLE(address);
        return address;
    }
    /* These divisions are of constants. */
    int row = tap / window.across.taps * window.down.dilation;
    int column = tap % window.across.taps * window.across.dilation;
    return taps.corner + cortex_pixel_offset(window, row, column);
}

/* Computes `count` channels of one pixel, which is at most 4. */
CORTEX_INLINE void cortex_depthwise_channels(cortex_window window, cortex_taps taps, int count, const int16_t **w,
                                             const int32_t *channels, int8_t *out, cortex_output output)
{
    int32_t sums[4] = {0, 0, 0, 0};
    CORTEX_UNROLL(4)
    for (int channel = 0; channel < count; channel++) {
        sums[channel] = channels[channel * CORTEX_CHANNEL_WORDS + CORTEX_BIAS];
        CORTEX_SETTLE(sums[channel]);
    }

    int all_taps = window.down.taps * window.across.taps;
    CORTEX_UNROLL(13)
    for (int pair = 0; pair < all_taps / 2; pair++)
        cortex_add_taps(sums, count, cortex_tap(window, taps, 2 * pair), cortex_tap(window, taps, 2 * pair + 1), 1, w);
    if (all_taps % 2 != 0) cortex_add_taps(sums, count, cortex_tap(window, taps, all_taps - 1), NULL, 0, w);

    CORTEX_UNROLL(4)
    for (int channel = 0; channel < count; channel++) {
        const int32_t *own = channels + channel * CORTEX_CHANNEL_WORDS;
        out[channel] = (int8_t)cortex_requantize(sums[channel], own[CORTEX_MULTIPLIER], own[CORTEX_SHIFT], output);
    }
}

CORTEX_INLINE void cortex_depthwise_pixel(cortex_window window, cortex_taps taps, const int16_t *w,
                                          const int32_t *channels, int8_t *out, cortex_output output)
{
    const int8_t *end = out + window.channels / 4 * 4;
    if (taps.is_listed) CORTEX_SETTLE(taps.list);
    if (window.channels >= 4) do {
        cortex_depthwise_channels(window, taps, 4, &w, channels, out, output);
        channels += 4 * CORTEX_CHANNEL_WORDS;
        out += 4;
        if (taps.is_listed) {
            taps.channel += 4;
        } else {
            taps.corner += 4;
            CORTEX_SETTLE(taps.corner);
        }
        CORTEX_SETTLE(channels);
        CORTEX_SETTLE(out);
    } while (out != end);
    if (window.channels % 4 != 0) cortex_depthwise_channels(window, taps, window.channels % 4, &w, channels, out, output);
}

CORTEX_INLINE void cortex_list_taps(cortex_tap_address *list, cortex_window window, cortex_position at,
                                    const int8_t *padding)
{
    for (int down = 0; down < window.down.taps; down++) {
        int row = at.top + down * window.down.dilation;
        CORTEX_UNROLL(3)
        for (int across = 0; across < window.across.taps; across++) {
            int column = at.left + across * window.across.dilation;
            int is_inside = cortex_is_tap_inside(window.down, row) && cortex_is_tap_inside(window.across, column);
            *list++ = is_inside ? at.image + cortex_pixel_offset(window, row, column) : padding;
        }
    }
}

CORTEX_INLINE void cortex_depthwise(const int8_t *x, const int16_t *w, const int32_t *channels, int8_t *out,
                                    void *scratch, const int32_t *geometry, int32_t x_zero, int32_t zero, int32_t low,
                                    int32_t high, int is_encoded, int is_backward, int rows, int out_rows, int pad_above)
{
    cortex_window window = cortex_window_of_rows(geometry, rows, out_rows, pad_above, is_backward);
    cortex_output output = {zero, low, high, is_encoded};
    int all_taps = window.down.taps * window.across.taps;

    cortex_tap_address *list = (cortex_tap_address *)scratch;
    int8_t *padding = NULL;
    if (window.down.is_padded || window.across.is_padded) {
        cortex_word *words = (cortex_word *)(list + all_taps);
        for (int word = 0; word < (window.channels + 3) / 4; word++) {
            words[word] = (uint8_t)x_zero * 0x01010101u;
            CORTEX_SETTLE(words); /* Or this becomes a call of the library's `memset`. */
        }
        padding = (int8_t *)words;
    }

    int pixels = cortex_count_positions(window);
    cortex_position at = cortex_first_position(window, x);
    for (int done = 0; done < pixels; done++) {
        int8_t *results = out + (ptrdiff_t)(is_backward ? pixels - 1 - done : done) * window.channels;
        if (all_taps <= CORTEX_UNROLLED_TAPS && cortex_is_window_inside(window, at)) {
            cortex_taps inside = {0, NULL, 0, at.image + cortex_pixel_offset(window, at.top, at.left)};
            cortex_depthwise_pixel(window, inside, w, channels, results, output);
        } else {
            cortex_taps listed = {1, list, 0, NULL};
            cortex_list_taps(list, window, at, padding);
            cortex_depthwise_pixel(window, listed, w, channels, results, output);
        }
        cortex_advance(window, x, &at);
    }
}
