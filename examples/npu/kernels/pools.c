#include <math.h>

#include "npu.h"

static inline void npu_max_pool(const float *x, const int32_t *x_shape, float *out,
                                const int32_t *out_shape, const int32_t *window,
                                const int32_t *strides, const int32_t *pads)
{
    for (int image = 0; image < out_shape[NPU_BATCH]; image++)
    for (int row = 0; row < out_shape[NPU_ROW]; row++)
    for (int column = 0; column < out_shape[NPU_COLUMN]; column++)
    for (int channel = 0; channel < out_shape[NPU_CHANNEL]; channel++) {
        float most = -INFINITY;
        for (int down = 0; down < window[0]; down++)
        for (int across = 0; across < window[1]; across++) {
            int x_row = row * strides[0] - pads[0] + down;
            int x_column = column * strides[1] - pads[1] + across;
            if (!npu_is_inside(x_shape, x_row, x_column)) continue;
            float value = x[npu_pixel(x_shape, image, x_row, x_column) + channel];
            if (value > most || isnan(value)) most = value;
        }
        out[npu_pixel(out_shape, image, row, column) + channel] = most;
    }
}
