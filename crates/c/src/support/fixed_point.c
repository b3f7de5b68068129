static inline i32 high_mul_i32(i32 a, i32 b)
{
    return a == INT32_MIN && b == INT32_MIN ? INT32_MAX : (i32)(((i64)a * b + 0x40000000) >> 31);
}

/* The bits that are shifted out carry 1 if they make a half. Below zero they must make more, so ties go down. */
static inline i32 rounding_shift_right_i32(i32 x, i32 count)
{
    if (count <= 0 || count > 31) return count <= 0 ? x : 0;
    return (x >> count) + (i32)((((u32)x & ((1u << count) - 1)) + (1u << count >> 1) - (x < 0)) >> count);
}

static inline i32 leading_zeros_i32(i32 x)
{
    i32 count = 32;
    u32 rest = (u32)x;
    for (int bits = 16; bits > 0; bits /= 2)
        if (rest >> bits) rest >>= bits, count -= bits;
    return count - (i32)rest;
}
