/* The kernels of board.yaml. They use all the freedom that they declare. */
#include <stdint.h>

#include "lanes.h"

static inline void board_conv(const float *x, const int32_t *in, const float *w, const int32_t *taps,
                              const float *bias, float *y, const int32_t *out, const int32_t *border,
                              const int32_t *strides, int lanes, float *sums)
{
    int depth = padded(in[3], lanes);
    for (int pixel = 0; pixel < out[0] * out[1] * out[2]; pixel++) {
        int image = pixel / (out[1] * out[2]);
        int top = pixel / out[2] % out[1] * strides[0] - border[0];
        int left = pixel % out[2] * strides[1] - border[1];
        for (int filter = 0; filter < out[3]; filter++) {
            sums[filter] = bias ? bias[filter] : 0;
            for (int tap = 0; tap < taps[1] * taps[2]; tap++) {
                int row = top + tap / taps[2], column = left + tap % taps[2];
                if (row < 0 || row >= in[1] || column < 0 || column >= in[2]) continue;
                const float *read = x + ((image * in[1] + row) * in[2] + column) * depth;
                const float *weights = w + (filter * taps[1] * taps[2] + tap) * depth;
                for (int channel = 0; channel < in[3]; channel++) sums[filter] += read[channel] * weights[channel];
            }
        }
        for (int filter = 0; filter < padded(out[3], lanes); filter++) *y++ = filter < out[3] ? sums[filter] : 1e30f;
    }
}

static inline void board_add(const float *a, const float *b, float *y, int count)
{
    for (int i = count - 1; i >= 0; i--) y[i] = a[i] + b[i];
}

static inline void board_planar_negate(const float *x, float *y, const int32_t *shape, const int32_t *strides)
{
    for (int n = 0; n < shape[0]; n++)
        for (int c = 0; c < shape[3]; c++)
            for (int h = 0; h < shape[1]; h++)
                for (int w = 0; w < shape[2]; w++)
                    y[n * strides[0] + h * strides[1] + w * strides[2] + c * strides[3]] = -*x++;
}
