/* Copies what one tap reads for a run of `count` outputs, which starts at this output of this line of the result.
 * `to` is in the panel's first term with that tap, which has this channel. */
WITHIN void unfold_run_$1(f32 *to, idx terms, const struct product *p, const struct slide *slides, const $1 *image,
    idx channel, idx tap, idx line, idx output, idx count)
{
    const struct slide *last = slides + p->rank - 1;
    idx index = last->start + output * last->stride + tap % last->taps * last->dilation, at = channel * p->right_step, low, high;
    /* Only a matmul has a zero point for each column, and its outputs are its columns. */
    const i16 *zeros = p->zeros[1] ? p->zeros[1] + output * p->zero_steps[1] : NULL;
    const f32v zero = !zeros ? splat(0) : p->zero_steps[1] ? load_lanes_i16(zeros, 1, count) : splat(*zeros);
    tap /= last->taps;
    UNROLLED for (idx axis = p->rank - 2; axis >= 0; axis--) {
        const struct slide *s = slides + axis;
        const idx outer = s->start + line % s->outputs * s->stride + tap % s->taps * s->dilation;
        if (outer < 0 || outer % s->divisor || outer / s->divisor >= s->extent) return;
        at += outer / s->divisor * s->right_step;
        line /= s->outputs;
        tap /= s->taps;
    }
    if (index % last->divisor) return;
    index /= last->divisor;
    at += index * last->right_step;
    low = lanes_before(0, index, last->stride);
    high = least(lanes_before(last->extent, index, last->stride), count);
    for (idx term = 0; term < terms; term += p->taps, at += p->right_step) {
        const idx step = last->stride * last->right_step;
        f32 *place = to + term * COLUMNS(f32);
        /* Narrow vectors have no masks, and there a few single elements are quicker. */
        if (LANES >= 8 || high - low == LANES)
            store_between_f32(place, 1, low, high, load_between_$1(image, at, step, low, high, 0) - zero);
        else
            for (idx lane = low; lane < high; lane++)
                place[lane] = (f32)widen_$1(image[at + lane * step]) - (f32)(zeros ? zeros[lane * p->zero_steps[1]] : 0);
    }
}

/* Fills a panel as im2col would, from this term and this column on. The terms go through the taps of each channel. */
WITHIN void unfold_$1(struct panel *panel, const struct product *p, const struct slide *slides, const $1 *image, idx first_term, idx first_column)
{
    const struct slide *last = slides + p->rank - 1;
    const idx terms = panel->terms, columns = panel->columns, taps = least(p->taps, terms);
    for (idx term = 0; term < terms; term++)
        UNROLLED for (idx column = 0; column < COLUMNS(f32); column += LANES) store_lanes_f32(&panel->right[term][column], 1, LANES, splat(0));
    for (idx k = 0; k < taps; k++) {
        idx at = (first_term + k) / p->taps * p->left_step, tap = (first_term + k) % p->taps;
        UNROLLED for (idx axis = p->rank - 1; axis >= 0; axis--) {
            at += tap % slides[axis].taps * slides[axis].left_step;
            tap /= slides[axis].taps;
        }
        for (idx term = k; term < terms; term += p->taps, at += p->left_step) panel->left_at[term] = at;
    }
    for (idx column = 0, count; column < columns; column += count) {
        const idx line = (first_column + column) / last->outputs, output = (first_column + column) % last->outputs;
        /* With a divisor, neighbouring outputs have different taps. */
        count = last->divisor > 1 ? 1 : least(least(LANES, columns - column), last->outputs - output);
        for (idx k = 0; k < taps; k++)
            unfold_run_$1((f32 *)panel->right + k * COLUMNS(f32) + column, terms - k, p, slides, image,
                (first_term + k) / p->taps, (first_term + k) % p->taps, line, output, count);
    }
}

/* Sets `sums` to the tile of a convolution that starts at this row and column. Its group starts at `first_zero`. */
WITHIN void convolve_tile_$1_$2(f32 (*sums)[COLUMNS(f32)], const struct product *p, const struct slide *slides,
    const $1 *left, const $2 *image, idx first_zero, idx first_row, idx first_column, idx rows, idx columns)
{
    const idx terms = p->channels * p->taps;
    /* Whole channels share the work of finding each tap. */
    const idx depth = p->taps <= PANEL_TERMS ? PANEL_TERMS / p->taps * p->taps : PANEL_TERMS;
    struct panel panel;
    panel.columns = columns;
    panel.row_zeros = p->zeros[0] ? p->zeros[0] + (first_zero + first_row) * p->zero_steps[0] : NULL;
    panel.zero_step = p->zero_steps[0];
    panel.has_integers = sizeof *image == 1;
    for (idx first = 0; first == 0 || first < terms; first += depth) {
        const struct totals to = {(f32 *)sums, COLUMNS(f32), first > 0};
        panel.terms = least(depth, terms - first);
        unfold_$2(&panel, p, slides, image, first, first_column);
        multiply_panel_$1(to, left + first_row * p->row_step, p->row_step, rows, &panel);
    }
}
