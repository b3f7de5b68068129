#include "npu.h"

static inline void npu_conv(const float *x, const int32_t *x_shape, const float *w,
                            const int32_t *w_shape, const float *bias, float *out,
                            const int32_t *out_shape, const int32_t *strides, const int32_t *pads,
                            float low, float high)
{
    int channels = x_shape[NPU_CHANNEL];
    for (int image = 0; image < out_shape[NPU_BATCH]; image++)
    for (int row = 0; row < out_shape[NPU_ROW]; row++)
    for (int column = 0; column < out_shape[NPU_COLUMN]; column++) {
        const float *taps = w;
        for (int filter = 0; filter < out_shape[NPU_CHANNEL]; filter++) {
            float sum = bias[filter];
            for (int down = 0; down < w_shape[NPU_ROW]; down++)
            for (int across = 0; across < w_shape[NPU_COLUMN]; across++, taps += channels) {
                int x_row = row * strides[0] - pads[0] + down;
                int x_column = column * strides[1] - pads[1] + across;
                if (!npu_is_inside(x_shape, x_row, x_column)) continue;
                const float *pixel = x + npu_pixel(x_shape, image, x_row, x_column);
                for (int channel = 0; channel < channels; channel++)
                    sum += pixel[channel] * taps[channel];
            }
            out[npu_pixel(out_shape, image, row, column) + filter] = npu_clamp(sum, low, high);
        }
    }
}

static inline void npu_depthwise(const float *x, const int32_t *x_shape, const float *w,
                                 const int32_t *w_shape, const float *bias, float *out,
                                 const int32_t *out_shape, const int32_t *strides,
                                 const int32_t *pads, float low, float high)
{
    int channels = x_shape[NPU_CHANNEL];
    for (int image = 0; image < out_shape[NPU_BATCH]; image++)
    for (int row = 0; row < out_shape[NPU_ROW]; row++)
    for (int column = 0; column < out_shape[NPU_COLUMN]; column++)
    for (int channel = 0; channel < channels; channel++) {
        const float *tap = w + channel;
        float sum = bias[channel];
        for (int down = 0; down < w_shape[NPU_ROW]; down++)
        for (int across = 0; across < w_shape[NPU_COLUMN]; across++) {
            int x_row = row * strides[0] - pads[0] + down;
            int x_column = column * strides[1] - pads[1] + across;
            if (!npu_is_inside(x_shape, x_row, x_column)) continue;
            float weight = tap[(down * w_shape[NPU_COLUMN] + across) * channels];
            sum += x[npu_pixel(x_shape, image, x_row, x_column) + channel] * weight;
        }
        out[npu_pixel(out_shape, image, row, column) + channel] = npu_clamp(sum, low, high);
    }
}
