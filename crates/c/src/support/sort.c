/* A line to sort, and the heap of its indices. The index that comes last is at the root. */
struct sorting {
    idx length, step, count, heap_step;
    int largest_first, last_index_first;
};

/* Whether one index of a line comes before another. NaN counts as the largest. */
static int precedes_$1(const struct sorting *s, const $1 *line, i64 a, i64 b)
{
    $COMPUTE1 x = widen_$1(line[a * s->step]), y = widen_$1(line[b * s->step]);
    int order = x < y ? -1 : x > y ? 1 : is_nan_$COMPUTE1(x) - is_nan_$COMPUTE1(y);
    return order == 0 ? (a < b) != s->last_index_first : (order < 0) != s->largest_first;
}

/* Puts an index in the hole at `node`, or as far below it as it belongs. */
static void sink_$1(const struct sorting *s, const $1 *line, i64 *heap, idx size, idx node, i64 index)
{
    for (idx child; (child = 2 * node + 1) < size; node = child) {
        if (child + 1 < size && precedes_$1(s, line, heap[child * s->heap_step], heap[(child + 1) * s->heap_step])) child++;
        if (precedes_$1(s, line, heap[child * s->heap_step], index)) break;
        heap[node * s->heap_step] = heap[child * s->heap_step];
    }
    heap[node * s->heap_step] = index;
}

/* A heap sort of the first `count` indices, which needs no memory but its result. */
static void arg_sort_$1(const struct sorting *s, const $1 *line, i64 *heap)
{
    for (idx node = s->count - 1; node >= 0; node--) sink_$1(s, line, heap, s->count, node, node);
    for (idx index = s->count; index < s->length; index++)
        if (precedes_$1(s, line, index, heap[0])) sink_$1(s, line, heap, s->count, 0, index);
    for (idx size = s->count - 1; size > 0; size--) {
        i64 displaced = heap[size * s->heap_step];
        heap[size * s->heap_step] = heap[0];
        sink_$1(s, line, heap, size, 0, displaced);
    }
}
