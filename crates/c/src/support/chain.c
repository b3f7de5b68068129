/* Adds the product of two strided matrices to `sums`. */
static void add_product_$1_$2(f32 (*sums)[COLUMNS(f32)], idx rows, idx terms, idx columns,
    const $1 *left, idx row_step, idx left_step, const $2 *right, idx right_step, idx column_step)
{
    const struct slide slide = {columns, 1, columns, 0, 1, 1, 1, 0, column_step};
    const struct product shape = {rows, columns, terms, 1, 1, row_step, left_step, right_step, {NULL, NULL}, {0, 0}};
    sum_tile_$1_$2_f32(sums, &shape, &slide, left, right, 0, 0, 0);
}

/* The same, with nothing on the stack. */
static void add_plain_product_$1_$2(f32 (*sums)[COLUMNS(f32)], idx rows, idx terms, idx columns,
    const $1 *left, idx row_step, idx left_step, const $2 *right, idx right_step, idx column_step)
{
    for (idx row = 0; row < rows; row++)
        for (idx column = 0; column < columns; column++) {
            f32 sum = 0;
            for (idx term = 0; term < terms; term++)
                sum += widen_$1(left[row * row_step + term * left_step]) * widen_$2(right[term * right_step + column * column_step]);
            sums[row][column] += sum;
        }
}

/* One row of a running softmax: its greatest score so far, and the total of exp(score - greatest). */
struct softmax {
    f32 greatest, total;
};

/* Turns a row's next scores into their shares of its total so far, and scales its `sums` down to theirs. */
static void weigh_scores(struct softmax *row, f32 *scores, idx count, f32 *sums, idx length)
{
    f32 before = row->greatest, shift, earlier, factor;
    for (idx k = 0; k < count; k++) row->greatest = max_f32(row->greatest, scores[k]);
    /* Later scores may be finite, so a start that is all -inf must not make NaN. */
    shift = row->greatest == -INFINITY ? 0 : row->greatest;
    earlier = row->total * expf(before - shift);
    row->total = 0;
    for (idx k = 0; k < count; k++) row->total += scores[k] = expf(scores[k] - shift);
    row->total += earlier;
    factor = row->total == 0 ? 0 : 1 / row->total;
    for (idx k = 0; k < count; k++) scores[k] *= factor;
    for (idx k = 0; k < length; k++) sums[k] *= earlier * factor;
}
