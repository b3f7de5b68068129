/* A conv, as a product of matrices that is done four pixels at a time.

   The bytes under a window are its **terms**. Those of four pixels are gathered into a **panel** in the scratch, in
   the form that the core multiplies fastest. Each filter then passes over the panel once, so a weight is read from
   flash once for four products. A **step** of the panel holds four terms of each pixel. */
#include "fixed_point.h"
#include "window.h"

enum { CORTEX_PANEL_PIXELS = 4, CORTEX_STEP_WORDS = 8 };

#if CORTEX_HAS_DSP
#include "panel_dsp.h"
#else
#include "panel_plain.h"
#endif

/* The most terms of a window that are gathered one by one with no loop. */
enum { CORTEX_UNROLLED_TERMS = 80 };

/* Puts `count` terms from the term `first` on. That is a multiple of `count`. */
CORTEX_INLINE void cortex_put_run(cortex_word *lane, unsigned first, const int8_t *terms, int count)
{
    if (count % 4 != 0) {
        for (int term = 0; term < count; term++) cortex_put_term(lane, first + term, terms[term]);
        return;
    }
    cortex_word *steps = lane + first * (CORTEX_STEP_WORDS / 4);
    CORTEX_SETTLE(steps);
    CORTEX_SETTLE(terms);
    CORTEX_UNROLL(12)
    for (int step = 0; step < count / 4; step++) cortex_put_step(steps + step * CORTEX_STEP_WORDS, terms + 4 * step);
}

/* The same, for terms that lie in the padding. */
CORTEX_INLINE void cortex_fill_run(cortex_word *lane, unsigned first, int32_t value, int count)
{
    if (count % 4 != 0) {
        for (int term = 0; term < count; term++) cortex_put_term(lane, first + term, value);
        return;
    }
    cortex_word *steps = lane + first * (CORTEX_STEP_WORDS / 4);
    CORTEX_UNROLL(2)
    for (int step = 0; step < count / 4; step++) cortex_fill_step(steps + step * CORTEX_STEP_WORDS, value);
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

/* The filters of one group of a layer. */
typedef struct {
    const int8_t *w;
    const int32_t *channels;
    int count, steps;
} cortex_filters;

/* Passes each filter over the panel. The results of its pixels go `pitch` bytes apart, from `out` on. */
CORTEX_INLINE void cortex_apply_filters(const cortex_word *panel, int pixels, cortex_filters filters, int8_t *out,
                                        int pitch, int is_backward, cortex_output output)
{
    const int8_t *w = filters.w;
    const int32_t *channel = filters.channels;
    const int8_t *end = out + filters.count;
    do {
        int32_t sums[CORTEX_PANEL_PIXELS];
        cortex_multiply_panel(panel, pixels, filters.steps, &w, channel[CORTEX_BIAS], sums);
        int32_t multiplier = channel[CORTEX_MULTIPLIER], shift = channel[CORTEX_SHIFT];
        CORTEX_UNROLL(4)
        for (int pixel = 0; pixel < pixels; pixel++) {
            int place = is_backward ? pixels - 1 - pixel : pixel;
            out[place * pitch] = (int8_t)cortex_requantize(sums[pixel], multiplier, shift, output);
        }
        channel += CORTEX_CHANNEL_WORDS;
        out++;
        CORTEX_SETTLE(out);
    } while (out != end);
}

/* A pointwise conv sees all its pixels as one long row. */
CORTEX_INLINE cortex_window cortex_flattened(cortex_window window)
{
    int pixels = cortex_count_positions(window);
    int is_pointwise = window.down.taps * window.across.taps == 1 && !cortex_is_padded(window.down)
        && !cortex_is_padded(window.across) && pixels == window.images * window.down.extent * window.across.extent;
    cortex_window row = {1, {1, 1, 1, 1, 1, 0}, {pixels, pixels, 1, 1, 1, 0}, window.channels, window.is_backward};
    return is_pointwise ? row : window;
}

CORTEX_INLINE void cortex_conv(const int8_t *x, const int8_t *w, const int32_t *channels, int8_t *out, void *scratch,
                               const int32_t *x_shape, const int32_t *out_shape, const int32_t *taps,
                               const int32_t *strides, const int32_t *dilations, const int32_t *pads, int groups,
                               int32_t x_zero, int32_t zero, int32_t low, int32_t high, int is_encoded, int is_backward)
{
    cortex_window window = cortex_window_of(x_shape, out_shape, taps, strides, dilations, pads, is_backward);
    window = cortex_flattened(window);
    cortex_output output = {zero, low, high, is_encoded};
    int depth = window.channels / groups;
    int terms = taps[0] * taps[1] * depth;
    int steps = (terms + 3) / 4;
    int pitch = out_shape[3];
    int all_pixels = cortex_count_positions(window);
    int last_pixels = all_pixels % CORTEX_PANEL_PIXELS;

    /* Zeros in the rest of the last step cancel the filters' padding. */
    cortex_word *panel = (cortex_word *)scratch;
    if (terms % 4 != 0)
        for (int pixel = 0; pixel < CORTEX_PANEL_PIXELS; pixel++)
            for (int term = terms; term < 4 * steps; term++) cortex_put_term(cortex_panel_lane(panel, pixel), term, 0);

    cortex_position next = cortex_first_position(window, x);
    for (int done = 0; done < all_pixels; done += CORTEX_PANEL_PIXELS) {
        int is_full = last_pixels == 0 || done < all_pixels - last_pixels;
        int pixels = is_full ? CORTEX_PANEL_PIXELS : last_pixels;
        int8_t *results = out + (ptrdiff_t)(is_backward ? all_pixels - done - pixels : done) * pitch;
        cortex_position first = next;

        for (int group = 0; group < groups; group++) {
            next = first;
            for (int pixel = 0; pixel < pixels; pixel++) {
                cortex_gather(cortex_panel_lane(panel, pixel), window, next, group * depth, depth, x_zero);
                cortex_advance(window, x, &next);
            }

            int count = pitch / groups;
            int filter = group * count;
            cortex_filters filters = {w + filter * 4 * steps, channels + filter * CORTEX_CHANNEL_WORDS, count, steps};
            if (is_full)
                cortex_apply_filters(panel, CORTEX_PANEL_PIXELS, filters, results + filter, pitch, is_backward, output);
            else
                cortex_apply_filters(panel, last_pixels, filters, results + filter, pitch, is_backward, output);
        }
    }
}
