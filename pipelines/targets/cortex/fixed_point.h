/* From a sum of 32 bits to an element of 8, with the two roundings of the op `requantize`. */
#ifndef CORTEX_FIXED_POINT_H
#define CORTEX_FIXED_POINT_H

#include "core.h"

/* How a layer's results are quantized. */
typedef struct {
    int32_t zero, low, high;
    /* Whether its scales are encoded, as `cortex_scales` in scales.yaml describes. */
    int is_encoded;
} cortex_output;

/* The numbers of one channel, in the order that they are stored. */
enum { CORTEX_BIAS, CORTEX_MULTIPLIER, CORTEX_SHIFT, CORTEX_CHANNEL_WORDS };

/* Sums wrap, as they do in the ops' bodies. */
CORTEX_INLINE int32_t cortex_wrapping_add(int32_t a, int32_t b)
{
    return (int32_t)((uint32_t)a + (uint32_t)b);
}

CORTEX_INLINE int32_t cortex_clamp(int32_t value, int32_t low, int32_t high)
{
#if CORTEX_HAS_THUMB2
    if (low == -128 && high == 127) {
        __asm__("ssat %0, #8, %1" : "=r"(value) : "r"(value) : "cc");
        return value;
    }
#endif
    if (value < low) value = low;
    return value > high ? high : value;
}

/* `value * multiplier / 2^31`, rounded, for a multiplier from 2^30 up. `doubled` is twice that, which wraps to
   `2 * multiplier - 2^32`. So the result is `value`, plus the high word of its product with `doubled`. */
CORTEX_INLINE int32_t cortex_high_mul_doubled(int32_t value, int32_t doubled)
{
#if CORTEX_HAS_DSP
    __asm__("smmlar %0, %1, %2, %1" : "=r"(value) : "r"(value), "r"(doubled));
    return value;
#elif CORTEX_HAS_THUMB2
    uint32_t low_word = 0x80000000u;
    __asm__("smlal %0, %1, %1, %2" : "+r"(low_word), "+r"(value) : "r"(doubled));
    return value;
#elif defined(__arm__)
    /* The Cortex-M0 has no long product, and its library's takes four times as long as these products of halves. */
    uint32_t value_low = (uint32_t)value & 0xFFFF, doubled_low = (uint32_t)doubled & 0xFFFF;
    int32_t value_high = value >> 16, doubled_high = doubled >> 16;
    int32_t middle = value_high * (int32_t)doubled_low + (int32_t)(value_low * doubled_low >> 16);
    int32_t carried = (int32_t)value_low * doubled_high + (middle & 0xFFFF);
    return cortex_wrapping_add(value, value_high * doubled_high + (middle >> 16) + (((carried >> 15) + 1) >> 1));
#else
    return cortex_wrapping_add(value, (int32_t)(((int64_t)value * doubled + 0x80000000) >> 32));
#endif
}

/* The op `high_mul`. */
CORTEX_INLINE int32_t cortex_high_mul(int32_t value, int32_t multiplier)
{
    if (multiplier >= 0x40000000) return cortex_high_mul_doubled(value, (int32_t)((uint32_t)multiplier << 1));
    int64_t product = ((int64_t)value * multiplier + 0x40000000) >> 31;
    return product > INT32_MAX ? INT32_MAX : (int32_t)product;
}

/* The op `rescale`, for any multiplier and shift. */
CORTEX_INLINE int32_t cortex_rescale(int32_t value, int32_t multiplier, int32_t shift)
{
    if (shift < -31 || shift > 31) return 0;
    if (shift >= 0) return cortex_high_mul((int32_t)((uint32_t)value << shift), multiplier);

    /* Ties go away from zero. The half is added once all but one bit has gone, where it can't overflow. */
    value = cortex_high_mul(value, multiplier);
    int32_t halves = (value + (value >> 31)) >> (-1 - shift);
    return (halves >> 1) + (halves & 1);
}

/* One copy serves all the scales that can't be encoded, which are rare. */
CORTEX_APART int32_t cortex_rescale_apart(int32_t value, int32_t multiplier, int32_t shift)
{
    return cortex_rescale(value, multiplier, shift);
}

/* One multiplier and shift, in the form that `cortex_requantize` takes. */
typedef struct {
    int32_t multiplier, shift;
    int is_encoded;
} cortex_scale;

/* Encodes a scale, if it can be. */
CORTEX_INLINE cortex_scale cortex_scale_of(int32_t multiplier, int32_t shift)
{
    cortex_scale plain = {multiplier, shift, 0};
    if (multiplier < 0x40000000 || shift < -31 || shift > -2) return plain;
    cortex_scale encoded = {(int32_t)((uint32_t)multiplier << 1), -1 - shift, 1};
    return encoded;
}

/* The op `requantize`, given a channel's multiplier and shift as they are stored. */
CORTEX_INLINE int32_t cortex_requantize(int32_t sum, int32_t multiplier, int32_t shift, cortex_output output)
{
    /* Most channels can still be encoded here. An ONNX model's scales are weights, which the rules can't see. */
    if (!output.is_encoded) {
        cortex_scale scale = cortex_scale_of(multiplier, shift);
        if (!scale.is_encoded) {
            int32_t value = cortex_wrapping_add(cortex_rescale_apart(sum, multiplier, shift), output.zero);
            return cortex_clamp(value, output.low, output.high);
        }
        multiplier = scale.multiplier;
        shift = scale.shift;
    }

    int32_t value = cortex_high_mul_doubled(sum, multiplier);
    /* Ties go away from zero. After a ReLU it doesn't matter where the negative ones go. */
    if (output.low < output.zero) value = cortex_wrapping_add(value, value >> 31);
    int32_t halves = (value >> shift) + (2 * output.zero + 1);
#if CORTEX_HAS_THUMB2
    if (output.low == -128 && output.high == 127) {
        __asm__("ssat %0, #8, %1, asr #1" : "=r"(value) : "r"(halves) : "cc");
        return value;
    }
#endif
    return cortex_clamp(halves >> 1, output.low, output.high);
}

#endif
