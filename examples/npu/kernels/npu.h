/* What the kernels share. They model the NPU in plain C, so they run anywhere. */
#ifndef NPU_H
#define NPU_H

#include <stddef.h>
#include <stdint.h>

/* The axes of an image. */
enum { NPU_BATCH, NPU_ROW, NPU_COLUMN, NPU_CHANNEL };

/* The channels of a pixel are stored in groups of this many. */
enum { NPU_LANES = 16 };

/* The position of a pixel's first channel. */
static inline size_t npu_pixel(const int32_t *shape, int image, int row, int column)
{
    size_t stored_channels = (size_t)(shape[NPU_CHANNEL] + NPU_LANES - 1) / NPU_LANES * NPU_LANES;
    return (((size_t)image * shape[NPU_ROW] + row) * shape[NPU_COLUMN] + column) * stored_channels;
}

/* Whether a pixel lies in an image, and not in the padding round it. */
static inline int npu_is_inside(const int32_t *shape, int row, int column)
{
    return row >= 0 && row < shape[NPU_ROW] && column >= 0 && column < shape[NPU_COLUMN];
}

/* A NaN stays one, as it does in the bodies. */
static inline float npu_clamp(float value, float low, float high)
{
    return value < low ? low : value > high ? high : value;
}

#endif
