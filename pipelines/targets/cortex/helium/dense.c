/* A dense layer, or a 1x1 conv, whose pixels are its rows. It reads them where they lie. */
#include "product.h"

CORTEX_INLINE void helium_dense(const int8_t *x, const int8_t *w, const int32_t *table, void *results, int rows,
                                int terms, int filters, int result_bytes, int32_t w_zero, int32_t zero, int32_t low,
                                int32_t high, int shifts_right, int is_backward)
{
    helium_filters layer = {w, table, terms, filters, result_bytes, w_zero, {zero, low, high, shifts_right}};
    int8_t *out = (int8_t *)results;
    int pitch = filters * result_bytes;
    for (int pair = 0; pair < rows / 2; pair++) {
        ptrdiff_t row = is_backward ? rows - 2 - 2 * pair : 2 * pair;
        helium_multiply_two(x + row * terms, x + (row + 1) * terms, layer, out + row * pitch);
    }
    if (rows % 2) {
        ptrdiff_t row = is_backward ? 0 : rows - 1;
        helium_multiply_one(x + row * terms, layer, out + row * pitch);
    }
}

/* The sums of one tile of filters. */
CORTEX_INLINE void helium_sum_tile(const int8_t *a, const int8_t *w, int terms, int32_t *out)
{
#if HELIUM_HAS_VECTORS
    __asm__ volatile("movs r0, #0\n movs r2, #0\n movs r4, #0\n movs r6, #0\n"
                     "dlstp.8 lr, %[terms]\n"
                     "1: vldrb.8 q0, [%[a]], #16\n" HELIUM_TILE_BY_ONE("q0")
                     "letp lr, 1b\n"
                     "stm %[out], {r0, r2, r4, r6}"
                     : [a] "+&r"(a), [w] "+&r"(w)
                     : [terms] "r"(terms), [out] "r"(out)
                     : "r0", "r2", "r4", "r6", "lr", "q0", "q2", HELIUM_STATE);
#else
    for (int lane = 0; lane < HELIUM_SUMS; lane++) out[lane] = helium_sum_lane(a, w, lane, terms);
#endif
}

/* Each row of `x` has tiles of its own, and the sums are stored as they are. */
CORTEX_INLINE void helium_row_sums(const int8_t *x, const int8_t *w, int32_t *out, int rows, int terms, int tiles)
{
    for (int row = 0; row < rows; row++, x += terms)
        for (int tile = 0; tile < tiles; tile++, w += helium_tile_bytes(terms), out += HELIUM_SUMS)
            helium_sum_tile(x, w, terms, out);
}
