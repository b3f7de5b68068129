/* The sum of two quantized tensors of one shape. */
#include "fixed_point.h"

/* How an operand comes to the scale that the two share. */
typedef struct {
    int32_t zero, headroom, multiplier, shift;
} cortex_addend;

/* The op `to_common_scale`, for a factor below 1. Nothing in it can overflow, since the headroom is at most 20 bits. */
CORTEX_INLINE int32_t cortex_to_common_scale(int32_t element, cortex_addend addend)
{
    int32_t centered = element - addend.zero;
    /* The operand with the larger scale has a factor of exactly a half. */
    if (addend.multiplier == 0x40000000 && addend.shift == 0) return centered * (1 << (addend.headroom - 1));

    int32_t value = cortex_high_mul(centered * (1 << addend.headroom), addend.multiplier);
    if (addend.shift == 0) return value;
    return (value + (value >> 31) + (1 << (-1 - addend.shift))) >> -addend.shift;
}

CORTEX_INLINE void cortex_add(const int8_t *a, const int8_t *b, int8_t *out, int count, int32_t headroom,
                              int32_t a_zero, int32_t a_multiplier, int32_t a_shift, int32_t b_zero,
                              int32_t b_multiplier, int32_t b_shift, int32_t multiplier, int32_t shift, int32_t zero,
                              int32_t low, int32_t high)
{
    cortex_addend left = {a_zero, headroom, a_multiplier, a_shift};
    cortex_addend right = {b_zero, headroom, b_multiplier, b_shift};
    cortex_scale scale = cortex_scale_of(multiplier, shift);
    cortex_output output = {zero, low, high, scale.is_encoded};

    CORTEX_UNROLL(4)
    for (int index = 0; index < count; index++) {
        int32_t sum = cortex_to_common_scale(a[index], left) + cortex_to_common_scale(b[index], right);
        out[index] = (int8_t)cortex_requantize(sum, scale.multiplier, scale.shift, output);
    }
}
