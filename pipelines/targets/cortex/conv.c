/* A conv, as a product of matrices that is done four pixels at a time.

   The bytes under a window are its **terms**. Those of four pixels are gathered into a **panel** in the scratch, in
   the form that the core multiplies fastest. Each filter then goes over the panel once, so a weight is read from
   flash once for four products. A **step** of the panel holds four terms of each pixel.

   A large window takes one **pass** for each of its rows, so that the panel is small. The sums then wait in the scratch
   from one pass to the next. */
#include "fixed_point.h"
#include "gather.h"

/* The filters of one group of a layer, in one pass. */
typedef struct {
    const int8_t *w;
    const int32_t *channels;
    int count;
    int32_t zero;
    int steps;   /* In each pass. */
    int pass, passes;
    cortex_word *waiting_sums;
} cortex_filters;

/* Where the results of a panel go. */
typedef struct {
    int8_t *lowest;
    int pitch;   /* From one pixel to the next. */
    int is_backward;
} cortex_results;

/* Adds the products of one filter with the first `pixels` pixels to their sums, and moves `w` past those weights. */
CORTEX_INLINE void cortex_multiply_panel(const cortex_word *panel, int pixels, int steps, const int8_t **w, int32_t *sums)
{
    /* How many steps are unrolled. */
    int round = CORTEX_ADD_ROUND;
    if (pixels < CORTEX_PANEL_PIXELS) {
        /* Only a layer's last panel is not full, so its loop is kept short. */
        round = round < 4 ? 1 : round / 4;
    } else if (steps % round != 0 && round >= 8 && steps % (round / 8 * 9) == 0) {
        /* Windows of 3 x 3 give multiples of 9 steps, which a slightly longer round covers with none left over. */
        round = round / 8 * 9;
    }

    cortex_running running = cortex_start_sums(sums, pixels, steps);
    CORTEX_REPEAT(steps, round, cortex_add_step(&running, pixels, &panel, w));
    cortex_finish_sums(running, pixels, sums);
}

/* What the filters' zero point adds to each pixel's sums: the total of its terms, times minus that zero point. */
CORTEX_INLINE void cortex_zero_shares(const cortex_word *panel, int pixels, cortex_filters filters, int32_t *shares)
{
    static const cortex_word four_ones = 0x01010101;
    shares[0] = shares[1] = shares[2] = shares[3] = 0;
    if (filters.zero == 0) return;

    cortex_running running = cortex_start_sums(shares, pixels, filters.steps);
    for (int step = 0; step < filters.steps; step++) {
        const int8_t *ones = (const int8_t *)&four_ones;
        cortex_add_step(&running, pixels, &panel, &ones);
    }
    cortex_finish_sums(running, pixels, shares);
    for (int pixel = 0; pixel < pixels; pixel++)
        shares[pixel] = (int32_t)((uint32_t)shares[pixel] * (uint32_t)-filters.zero);
}

CORTEX_INLINE void cortex_apply_filters(const cortex_word *panel, int pixels, cortex_filters filters,
                                        cortex_results results, cortex_output output)
{
    int32_t shares[CORTEX_PANEL_PIXELS];
    cortex_zero_shares(panel, pixels, filters, shares);

    const int8_t *w = filters.w + filters.pass * 4 * filters.steps;
    const int32_t *channel = filters.channels;
    cortex_word *waiting = filters.waiting_sums;
    int8_t *out = results.lowest;
    const int8_t *end = out + filters.count;
    do {
        int32_t sums[CORTEX_PANEL_PIXELS];
        CORTEX_UNROLL(4)
        for (int pixel = 0; pixel < CORTEX_PANEL_PIXELS; pixel++) {
            int32_t earlier = filters.pass == 0 ? channel[CORTEX_BIAS] : (int32_t)waiting[pixel];
            sums[pixel] = cortex_wrapping_add(earlier, shares[pixel]);
        }

        cortex_multiply_panel(panel, pixels, filters.steps, &w, sums);

        if (filters.pass < filters.passes - 1) {
            CORTEX_UNROLL(4)
            for (int pixel = 0; pixel < CORTEX_PANEL_PIXELS; pixel++) waiting[pixel] = (uint32_t)sums[pixel];
        } else {
            int32_t multiplier = channel[CORTEX_MULTIPLIER], shift = channel[CORTEX_SHIFT];
            CORTEX_UNROLL(4)
            for (int pixel = 0; pixel < pixels; pixel++) {
                int place = results.is_backward ? pixels - 1 - pixel : pixel;
                out[place * results.pitch] = (int8_t)cortex_requantize(sums[pixel], multiplier, shift, output);
            }
        }

        if (filters.passes > 1) {
            w += (filters.passes - 1) * 4 * filters.steps;
            waiting += CORTEX_PANEL_PIXELS;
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
    cortex_window row = {1, {1, 1, 1, 1, 1, 0, 0}, {pixels, pixels, 1, 1, 1, 0, 0}, window.channels, window.is_backward};
    return row;
}

/* Zeros in the rest of the last step cancel the filters' padding. */
CORTEX_INLINE void cortex_clear_last_terms(cortex_word *panel, int terms)
{
    if (terms % 4 == 0) return;
    for (int pixel = 0; pixel < CORTEX_PANEL_PIXELS; pixel++)
        for (int term = terms; term % 4 != 0; term++) cortex_put_term(cortex_panel_lane(panel, pixel), term, 0);
}

/* `last_pixels` is how many pixels are left over from the full panels. */
CORTEX_INLINE void cortex_conv(const int8_t *x, const int8_t *w, const int32_t *channels, int8_t *out, void *scratch,
                               const int32_t *geometry, int all_filters, int groups, int passes, int is_pointwise,
                               int last_pixels, int32_t x_zero, int32_t w_zero, int32_t zero, int32_t low, int32_t high,
                               int is_encoded, int is_backward, int rows, int out_rows, int pad_above)
{
    cortex_window window = cortex_window_of_rows(geometry, rows, out_rows, pad_above, is_backward);
    if (is_pointwise) window = cortex_flattened(window);
    cortex_window of_pass = window;
    of_pass.down.taps /= passes;

    cortex_output output = {zero, low, high, is_encoded};
    int depth = window.channels / groups;
    int terms = of_pass.down.taps * window.across.taps * depth;
    int steps = (terms + 3) / 4;
    int count = all_filters / groups;
    cortex_word *panel = (cortex_word *)scratch;
    cortex_clear_last_terms(panel, terms);

    cortex_position next = cortex_first_position(window, x);
    int all_pixels = cortex_count_positions(window);
    for (int done = 0; done < all_pixels; done += CORTEX_PANEL_PIXELS) {
        int is_full = last_pixels == 0 || done < all_pixels - last_pixels;
        int pixels = is_full ? CORTEX_PANEL_PIXELS : last_pixels;
        int8_t *lowest = out + (ptrdiff_t)(is_backward ? all_pixels - done - pixels : done) * all_filters;
        cortex_position first = next;

        for (int group = 0; group < groups; group++)
        for (int pass = 0; pass < passes; pass++) {
            next = first;
            for (int pixel = 0; pixel < pixels; pixel++) {
                cortex_position at = {next.image, next.top + pass * window.down.dilation, next.left};
                cortex_gather(cortex_panel_lane(panel, pixel), of_pass, at, group * depth, depth, x_zero);
                cortex_advance(window, x, &next);
            }

            int filter = group * count;
            cortex_filters filters = {w + filter * passes * 4 * steps, channels + filter * CORTEX_CHANNEL_WORDS,
                                      count, w_zero, steps, pass, passes, panel + steps * CORTEX_STEP_WORDS};
            cortex_results results = {lowest + filter, all_filters, is_backward};
            if (is_full) cortex_apply_filters(panel, CORTEX_PANEL_PIXELS, filters, results, output);
            else cortex_apply_filters(panel, last_pixels, filters, results, output);
        }
    }
}
