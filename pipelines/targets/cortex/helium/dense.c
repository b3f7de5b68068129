/* A dense layer, or a 1x1 conv, whose pixels are its rows. It reads them where they lie. */
#include "product.h"

CORTEX_INLINE void helium_dense(const int8_t *x, const int8_t *w, const int32_t *table, void *results, int rows,
                                int terms, int filters, int result_bytes, int32_t zero, int32_t low, int32_t high,
                                int shifts_right, int is_backward)
{
    helium_filters layer = {w, table, terms, filters, result_bytes, {zero, low, high, shifts_right}};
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
