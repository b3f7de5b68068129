/* What the kernels for 16-bit activations share. Their windows count channels in bytes, which is two for each. */
#ifndef CORTEX_I16_LAYER_H
#define CORTEX_I16_LAYER_H

#include "../fixed_point.h"
#include "../window.h"

#if CORTEX_HAS_THUMB2 && defined(__ARM_FEATURE_MVE)
#define CORTEX_I16_HAS_VECTORS 1
#else
#define CORTEX_I16_HAS_VECTORS 0
#endif

/* The op `requantize` of an i64. `scale` is from `cortex_scales_i16`. */
CORTEX_INLINE int16_t cortex_requantize_i16(uint64_t sum, const int32_t *scale, int32_t low, int32_t high)
{
    int64_t halves = (int64_t)(sum * (uint32_t)scale[0]) >> (scale[1] & 63);
    int32_t value = (int32_t)(((uint64_t)halves + 1) >> 1);
#if CORTEX_HAS_THUMB2
    if (low == -32768 && high == 32767) {
        __asm__("ssat %0, #16, %1" : "=r"(value) : "r"(value) : "cc");
        return (int16_t)value;
    }
#endif
    return (int16_t)cortex_clamp(value, low, high);
}

/* The channels of one tap of a window, or NULL if it lies in the padding. */
CORTEX_INLINE const int16_t *cortex_tap_i16(cortex_window window, cortex_position at, int down, int across)
{
    int row = at.top + down * window.down.dilation, column = at.left + across * window.across.dilation;
    if (!cortex_is_tap_inside(window.down, row) || !cortex_is_tap_inside(window.across, column)) return NULL;
    return (const int16_t *)(const void *)(at.image + cortex_pixel_offset(window, row, column));
}

#endif
