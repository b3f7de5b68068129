/* One spatial axis: tap t of output o reads index (start + o * stride + t * dilation) / divisor, if that is whole. */
struct slide {
    idx outputs, taps, extent, start, stride, dilation, divisor;
    idx left_step, right_step;
};

/* A matrix product, whose right operand is an image unfolded along some slides. Its terms are channels times taps. */
struct product {
    idx rows, columns, channels, taps, rank;
    idx row_step, left_step, right_step;
    /* The zero points of the left operand's rows, then of the right one's columns. A step of 0 repeats one. */
    const i16 *zeros[2];
    idx zero_steps[2];
};

/* Where a tap reads the image for a column, or PTRDIFF_MIN if that is in the padding. */
static idx locate_tap(const struct slide *slides, idx rank, idx column, idx tap)
{
    idx offset = 0;
    for (const struct slide *s = slides + rank - 1; ; s--) {
        idx index = s->start + (s > slides ? column % s->outputs : column) * s->stride
            + (s > slides ? tap % s->taps : tap) * s->dilation;
        if (s->divisor > 1) index = index % s->divisor ? -1 : index / s->divisor;
        if (index < 0 || index >= s->extent) return PTRDIFF_MIN;
        offset += index * s->right_step;
        if (s == slides) return offset;
        column /= s->outputs;
        tap /= s->taps;
    }
}

/* Adds the product of four rows and a panel to their sums. Each block is two vectors wide, and fits in registers. */
static void multiply_$1($1 (*restrict sums)[COLUMNS($1)], $1 (*restrict rows)[4], $1 (*restrict panel)[COLUMNS($1)], idx terms, idx columns)
{
    enum { HALF = 16 / sizeof($1) };
    for (idx first = 0; first < columns; first += 2 * HALF) {
        $1 low[4][HALF] = {{0}}, high[4][HALF] = {{0}};
        for (idx term = 0; term < terms; term++) {
            const $1 *a = rows[term], *b = panel[term] + first;
            for (int k = 0; k < HALF; k++) {
                low[0][k] += a[0] * b[k], high[0][k] += a[0] * b[HALF + k];
                low[1][k] += a[1] * b[k], high[1][k] += a[1] * b[HALF + k];
                low[2][k] += a[2] * b[k], high[2][k] += a[2] * b[HALF + k];
                low[3][k] += a[3] * b[k], high[3][k] += a[3] * b[HALF + k];
            }
        }
        for (int row = 0; row < 4; row++)
            for (int k = 0; k < HALF; k++)
                sums[row][first + k] += low[row][k], sums[row][first + HALF + k] += high[row][k];
    }
}

/* Adds to `sums` the tile of a product that starts at this row and column. Its group starts at `first_zero`. */
APART void sum_tile_$1_$2_$3($3 (*sums)[COLUMNS($3)], const struct product *p, const struct slide *slides,
    const $1 *left, const $2 *right, idx first_zero, idx first_row, idx first_column)
{
    $3 panel[TILE][COLUMNS($3)] = {{0}}, block[TILE][4], right_zeros[COLUMNS($3)] = {0};
    idx left_at[TILE], right_at[COLUMNS($3)], terms = 0;
    idx rows = least(TILE, p->rows - first_row), columns = least(COLUMNS($3), p->columns - first_column);
    for (idx column = 0; p->zeros[1] && column < columns; column++)
        right_zeros[column] = ($3)p->zeros[1][(first_column + column) * p->zero_steps[1]];
    for (idx tap = 0; tap < p->taps; tap++) {
        idx tap_at = 0, inside = 0;
        for (idx axis = p->rank - 1, rest = tap; axis >= 0; rest /= slides[axis--].taps)
            tap_at += rest % slides[axis].taps * slides[axis].left_step;
        for (idx column = 0; column < columns; column++) {
            right_at[column] = locate_tap(slides, p->rank, first_column + column, tap);
            inside += right_at[column] != PTRDIFF_MIN;
        }
        for (idx channel = 0; channel < p->channels; channel++) {
            const $2 *plane = right + channel * p->right_step;
            if (inside == columns)
                for (idx column = 0; column < columns; column++)
                    panel[terms][column] = ($3)widen_$2(plane[right_at[column]]) - right_zeros[column];
            else if (inside > 0)
                for (idx column = 0; column < columns; column++)
                    panel[terms][column] = right_at[column] == PTRDIFF_MIN ? 0 : ($3)widen_$2(plane[right_at[column]]) - right_zeros[column];
            if (inside > 0) left_at[terms++] = tap_at + channel * p->left_step;
            if (terms < TILE && (channel + 1 < p->channels || tap + 1 < p->taps)) continue;
            for (idx row = 0; row < rows; row += 4) {
                for (int k = 0; k < 4; k++) {
                    idx own = first_row + least(row + k, rows - 1);
                    const $1 *line = left + own * p->row_step;
                    $3 zero = p->zeros[0] ? ($3)p->zeros[0][(first_zero + own) * p->zero_steps[0]] : 0;
                    for (idx term = 0; term < terms; term++) block[term][k] = ($3)widen_$1(line[left_at[term]]) - zero;
                }
                multiply_$3(sums + row, block, panel, terms, columns);
            }
            terms = 0;
        }
    }
}
