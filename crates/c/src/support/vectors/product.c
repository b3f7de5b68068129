/* Some terms of a product's right factor, for the columns of one tile. Each row is filled out to whole vectors. */
struct panel {
    f32 ON_VECTOR right[PANEL_TERMS][COLUMNS(f32)];
    /* Where each term lies in a row of the left factor. */
    idx left_at[PANEL_TERMS];
    idx terms, columns;
    /* In a product of bytes, the zero point of the left factor's first row, and the step to that of the next. */
    const i16 *row_zeros;
    idx zero_step;
    /* Whether the right factor is bytes too, so that the sums are integers. */
    int has_integers;
};

/* Where a product goes: the first element, the step from row to row, and whether it is added to what is there. */
struct totals {
    f32 *first;
    idx step;
    int adds;
};

/* Multiplies a block of rows by some vectors of a panel, in registers. */
WITHIN void multiply_block(struct totals to, const f32 *left, idx row_step, idx rows, const struct panel *panel, idx column,
    int vectors, int has_integers)
{
    const f32 *lines[BLOCK_ROWS];
    f32v sums[BLOCK_ROWS][BLOCK_VECTORS];
    UNROLLED for (int row = 0; row < BLOCK_ROWS; row++) {
        lines[row] = left + least(row, rows - 1) * row_step;
        UNROLLED for (int vector = 0; vector < BLOCK_VECTORS; vector++) sums[row][vector] = splat(0);
    }
    for (idx term = 0; term < panel->terms; term++) {
        const idx at = panel->left_at[term];
        f32v right[BLOCK_VECTORS];
        UNROLLED for (int vector = 0; vector < BLOCK_VECTORS; vector++)
            right[vector] = vector < vectors ? load_lanes_f32(&panel->right[term][column + vector * LANES], 1, LANES) : splat(0);
        UNROLLED for (int row = 0; row < BLOCK_ROWS; row++) {
            const f32v factor = splat(lines[row][at]);
            UNROLLED for (int vector = 0; vector < BLOCK_VECTORS; vector++)
                if (vector < vectors) sums[row][vector] = multiply_add(factor, right[vector], sums[row][vector]);
        }
    }
    UNROLLED for (int row = 0; row < BLOCK_ROWS; row++)
        UNROLLED for (int vector = 0; vector < vectors; vector++) {
            const idx count = vector + 1 < vectors ? LANES : panel->columns - column - vector * LANES;
            if (row < rows) {
                f32 *place = to.first + row * to.step + column + vector * LANES;
                const f32v sum = sums[row][vector];
                if (!has_integers) store_lanes_f32(place, 1, count, to.adds ? load_lanes_f32(place, 1, count) + sum : sum);
                else store_integers(place, count, to.adds ? add_wrapping(load_integers(place, count), to_integers(sum)) : to_integers(sum));
            }
        }
}

/* Multiplies a block of rows by all the columns of a panel. */
WITHIN void multiply_rows(struct totals to, const f32 *left, idx row_step, idx rows, const struct panel *panel, int has_integers)
{
    idx column = 0;
#if BLOCK_VECTORS == 4
    for (; column + 3 * LANES < panel->columns; column += 4 * LANES) multiply_block(to, left, row_step, rows, panel, column, 4, has_integers);
#endif
    for (; column + LANES < panel->columns; column += 2 * LANES) multiply_block(to, left, row_step, rows, panel, column, 2, has_integers);
    if (column < panel->columns) multiply_block(to, left, row_step, rows, panel, column, 1, has_integers);
}

/* Multiplies some rows of the left factor by a panel. */
APART void multiply_panel_f32(struct totals to, const f32 *left, idx row_step, idx rows, struct panel *panel)
{
    for (idx top = 0; top < rows; top += BLOCK_ROWS) {
        const struct totals part = {to.first + top * to.step, to.step, to.adds};
        multiply_rows(part, left + top * row_step, row_step, rows - top, panel, 0);
    }
}

/* It widens each block of rows first. Bytes are multiplied as floats, which is exact within one panel. */
APART void multiply_panel_$1(struct totals to, const $1 *left, idx row_step, idx rows, struct panel *panel)
{
    f32 block[BLOCK_ROWS][PANEL_TERMS] = {{0}};
    idx left_at[PANEL_TERMS] = {0};
    int is_dense = 1;
    for (idx term = 0; term < panel->terms; term++) {
        left_at[term] = panel->left_at[term];
        is_dense &= left_at[term] == left_at[0] + term;
        panel->left_at[term] = term;
    }
    for (idx top = 0; top < rows; top += BLOCK_ROWS) {
        const struct totals part = {to.first + top * to.step, to.step, to.adds};
        const idx height = least(BLOCK_ROWS, rows - top);
        for (idx row = 0; row < height; row++) {
            const $1 *line = left + (top + row) * row_step;
            const f32 zero = sizeof *left == 1 ? panel->row_zeros[(top + row) * panel->zero_step] : 0;
            idx term = 0;
            for (; is_dense && term + LANES <= panel->terms; term += LANES)
                store_lanes_f32(&block[row][term], 1, LANES, load_lanes_$1(line + left_at[term], 1, LANES) - zero);
            for (; term < panel->terms; term++) block[row][term] = (f32)widen_$1(line[left_at[term]]) - zero;
        }
        multiply_rows(part, (f32 *)block, PANEL_TERMS, height, panel, sizeof *left == 1 && panel->has_integers);
    }
}

/* A product of few rows or columns, whose factors both have their terms side by side. A long sum goes by parts. */
static void multiply_by_dots_$1_$2(struct totals to, idx rows, idx terms, idx columns, const $1 *left, idx row_step, const $2 *right, idx column_step)
{
    for (idx column = 0; column < columns; column++)
        for (idx row = 0; row < rows; row++) {
            const $1 *a = left + row * row_step;
            const $2 *b = right + column * column_step;
            f32 *place = to.first + row * to.step + column;
            f32v total = splat(0);
            for (idx first = 0; first < terms; first += 64 * LANES) {
                f32v part = splat(0);
                for (idx term = first; term < least(first + 64 * LANES, terms); term += LANES)
                    part = multiply_add(load_lanes_$1(a + term, 1, terms - term), load_lanes_$2(b + term, 1, terms - term), part);
                total += part;
            }
            *place = across_lanes(add_f32, total) + (to.adds ? *place : 0);
        }
}

/* A product of few rows, whose right factor has its columns side by side. That is read where it lies. */
static void multiply_by_rows_$1_$2(struct totals to, idx rows, idx terms, idx columns,
    const $1 *left, idx row_step, idx left_step, const $2 *right, idx right_step)
{
    for (idx first = 0; first < terms; first += 32, to.adds = 1)
        for (idx row = 0; row < rows; row++)
            for (idx column = 0; column < columns; column += LANES) {
                const idx count = columns - column;
                f32 *place = to.first + row * to.step + column;
                f32v sum = splat(0);
                for (idx term = first; term < least(first + 32, terms); term++) {
                    const f32v factor = splat(widen_$1(left[row * row_step + term * left_step]));
                    sum = multiply_add(factor, load_lanes_$2(right + term * right_step + column, 1, count), sum);
                }
                store_lanes_f32(place, 1, count, to.adds ? load_lanes_f32(place, 1, count) + sum : sum);
            }
}

/* Copies the panel's terms and columns from a strided matrix. A processor can't foresee so many short rows, so it is
 * asked for those of the next tile. */
WITHIN void fill_panel_$1(struct panel *panel, const $1 *right, idx right_step, idx column_step)
{
    const idx terms = panel->terms, columns = panel->columns;
    for (idx term = 0; term < terms; term++)
        for (idx column = 0; column < columns; column += LANES) {
            const $1 *first = right + term * right_step + column * column_step;
            if (column_step == 1) PREFETCH(address_of(first, COLUMNS(f32) * (idx)sizeof *first));
            store_lanes_f32(&panel->right[term][column], 1, LANES, load_lanes_$1(first, column_step, columns - column));
        }
}

/* The product of two strided matrices. */
APART void multiply_matrices_$1_$2(struct totals to, idx rows, idx terms, idx columns,
    const $1 *left, idx row_step, idx left_step, const $2 *right, idx right_step, idx column_step)
{
    struct panel panel;
    panel.has_integers = 0;
    if ((rows < 8 || columns < 4) && terms >= 16 && left_step == 1 && right_step == 1) {
        multiply_by_dots_$1_$2(to, rows, terms, columns, left, row_step, right, column_step);
        return;
    }
    if (rows < 3 && terms > 0 && column_step == 1) {
        multiply_by_rows_$1_$2(to, rows, terms, columns, left, row_step, left_step, right, right_step);
        return;
    }
    /* A product of no terms takes one round too, which writes its zeros. */
    for (idx first = 0; first == 0 || first < terms; first += PANEL_TERMS, to.adds = 1)
        for (idx column = 0; column < columns; column += COLUMNS(f32)) {
            const struct totals part = {to.first + column, to.step, to.adds};
            const $2 *corner = right + first * right_step + column * column_step;
            panel.terms = least(PANEL_TERMS, terms - first);
            panel.columns = least(COLUMNS(f32), columns - column);
            for (idx term = 0; term < panel.terms; term++) panel.left_at[term] = (first + term) * left_step;
            if (column_step == 1) fill_panel_$2(&panel, corner, right_step, 1);
            else fill_panel_$2(&panel, corner, right_step, column_step);
            multiply_panel_$1(part, left, row_step, rows, &panel);
        }
}
