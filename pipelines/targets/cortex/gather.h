/* Putting the terms of one pixel into a panel. conv.c says what those are. */
#include "window.h"

enum { CORTEX_PANEL_PIXELS = 4, CORTEX_STEP_WORDS = 8 };

#if CORTEX_HAS_DSP
#include "panel_dsp.h"
#else
#include "panel_plain.h"
#endif

/* The most terms that are gathered one by one with no loop: of a whole window, and of a row at the image's edge. */
enum { CORTEX_UNROLLED_TERMS = 80, CORTEX_UNROLLED_ROW_TERMS = 12 };

/* Puts `count` terms from the term `first` on. That is a multiple of `count`. */
CORTEX_INLINE void cortex_put_run(cortex_word *lane, unsigned first, const int8_t *terms, int count)
{
    if (count % 4 != 0) {
        for (int term = 0; term < count; term++) cortex_put_term(lane, first + term, terms[term]);
        return;
    }
    cortex_word *steps = lane + first * (CORTEX_STEP_WORDS / 4);
    CORTEX_SETTLE(terms);
    CORTEX_REPEAT(count / 4, CORTEX_PUT_ROUND, (cortex_put_step(&steps, terms), terms += 4));
}

/* The same, for terms that lie in the padding. */
CORTEX_INLINE void cortex_fill_run(cortex_word *lane, unsigned first, int32_t value, int count)
{
    if (count % 4 != 0) {
        for (int term = 0; term < count; term++) cortex_put_term(lane, first + term, value);
        return;
    }
    cortex_word *steps = lane + first * (CORTEX_STEP_WORDS / 4);
    CORTEX_REPEAT(count / 4, CORTEX_PUT_ROUND / 4, cortex_fill_step(&steps, value));
}

/* A first layer has too few channels to fill a step. Unrolled, each of its terms is a load and a store. */
CORTEX_INLINE void cortex_gather_unrolled(cortex_word *lane, const int8_t *corner, cortex_window window, int depth)
{
    CORTEX_SETTLE(lane);
    CORTEX_SETTLE(corner);
    int terms = window.down.taps * window.across.taps * depth;
    CORTEX_UNROLL(80)
    for (int term = 0; term < terms; term++) {
        /* These divisions are of constants. */
        int row = term / depth / window.across.taps * window.down.dilation;
        int column = term / depth % window.across.taps * window.across.dilation;
        cortex_put_term(lane, term, corner[cortex_pixel_offset(window, row, column) + term % depth]);
    }
}

/* A first layer's window whose rows fill whole steps, and may reach into the padding. */
CORTEX_INLINE void cortex_gather_short_rows(cortex_word *lane, const int8_t *image, cortex_window window,
                                            cortex_position at, int depth, int32_t x_zero)
{
    int row_terms = window.across.taps * depth;
    for (int down = 0; down < window.down.taps; down++, lane += row_terms / 4 * CORTEX_STEP_WORDS) {
        int row = at.top + down * window.down.dilation;
        if (!cortex_is_tap_inside(window.down, row)) {
            cortex_fill_run(lane, 0, x_zero, row_terms);
            continue;
        }
        /* Or the compiler would keep the outcome of each tap's test on the stack. */
        CORTEX_SETTLE(at.left);
        CORTEX_UNROLL(12)
        for (int term = 0; term < row_terms; term++) {
            int column = at.left + term / depth * window.across.dilation;
            int is_inside = cortex_is_tap_inside(window.across, column);
            ptrdiff_t place = cortex_pixel_offset(window, row, column) + term % depth;
            cortex_put_term(lane, term, is_inside ? image[place] : x_zero);
        }
    }
}

/* Gathers `depth` channels, from `channel` on, of each pixel under the window. */
CORTEX_INLINE void cortex_gather(cortex_word *lane, cortex_window window, cortex_position at, int channel, int depth,
                                 int32_t x_zero)
{
    const int8_t *image = at.image + channel;
    int row_terms = window.across.taps * depth;
    int is_row_a_run = depth == window.channels && window.across.dilation == 1;
    int fills_steps = (is_row_a_run ? row_terms : depth) % 4 == 0;
    int is_small = window.down.taps * row_terms <= CORTEX_UNROLLED_TERMS;
    if (!fills_steps && is_small && cortex_is_window_inside(window, at)) {
        cortex_gather_unrolled(lane, image + cortex_pixel_offset(window, at.top, at.left), window, depth);
        return;
    }

    if (fills_steps && is_row_a_run && cortex_are_taps_inside(window.across, at.left)) {
        for (int down = 0; down < window.down.taps; down++) {
            int row = at.top + down * window.down.dilation;
            if (cortex_is_tap_inside(window.down, row))
                cortex_put_run(lane, down * row_terms, image + cortex_pixel_offset(window, row, at.left), row_terms);
            else
                cortex_fill_run(lane, down * row_terms, x_zero, row_terms);
        }
        return;
    }

    if (depth % 4 != 0 && row_terms % 4 == 0 && row_terms <= CORTEX_UNROLLED_ROW_TERMS) {
        cortex_gather_short_rows(lane, image, window, at, depth, x_zero);
        return;
    }

    unsigned first = 0;
    for (int down = 0; down < window.down.taps; down++) {
        int row = at.top + down * window.down.dilation;
        for (int across = 0; across < window.across.taps; across++, first += depth) {
            int column = at.left + across * window.across.dilation;
            if (cortex_is_tap_inside(window.down, row) && cortex_is_tap_inside(window.across, column))
                cortex_put_run(lane, first, image + cortex_pixel_offset(window, row, column), depth);
            else
                cortex_fill_run(lane, first, x_zero, depth);
        }
    }
}
