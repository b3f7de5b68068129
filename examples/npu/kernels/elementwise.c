#include "npu.h"

/* It adds the padding too, which is allowed, and spares it a loop over the pixels. */
static inline void npu_add(const float *a, const float *b, float *out, const int32_t *shape, float low)
{
    size_t end = npu_pixel(shape, shape[NPU_BATCH], 0, 0);
    for (size_t at = 0; at < end; at++) {
        float sum = a[at] + b[at];
        out[at] = sum < low ? low : sum;
    }
}
