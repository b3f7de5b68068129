/* A bool is 0 or 1 in its lane. */
WITHIN f32v bool_lanes(i32v condition) { return choose(condition, splat(1), splat(0)); }

WITHIN f32v truth_lanes(f32v x) { return bool_lanes(x != 0.0f); }

WITHIN f32v pick_lanes(f32v condition, f32v a, f32v b) { return choose(condition != 0.0f, a, b); }

WITHIN f32v equal_lanes(f32v a, f32v b) { return bool_lanes(a == b); }

WITHIN f32v less_lanes(f32v a, f32v b) { return bool_lanes(a < b); }

WITHIN f32v less_or_equal_lanes(f32v a, f32v b) { return bool_lanes(a <= b); }

WITHIN f32v greater_lanes(f32v a, f32v b) { return bool_lanes(a > b); }

WITHIN f32v greater_or_equal_lanes(f32v a, f32v b) { return bool_lanes(a >= b); }

WITHIN f32v is_nan_lanes(f32v x) { return bool_lanes(x != x); }

WITHIN f32v relu_lanes(f32v x) { return choose(x <= 0.0f, splat(0), x); }

WITHIN f32v sign_lanes(f32v x)
{
    return choose(x > 0.0f, splat(1), choose(x < 0.0f, splat(-1), choose(x == 0.0f, splat(0), x)));
}

/* The machine's own instruction gives `b` if either is NaN. */
WITHIN f32v max_lanes(f32v a, f32v b)
{
#if LANES == 16
    return _mm512_mask_max_ps(a, _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q), a, b);
#else
    return choose((a > b) | (a != a), a, b);
#endif
}

WITHIN f32v min_lanes(f32v a, f32v b)
{
#if LANES == 16
    return _mm512_mask_min_ps(a, _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q), a, b);
#else
    return choose((a < b) | (a != a), a, b);
#endif
}

/* The size of one vector, with the sign of another. */
WITHIN f32v with_sign(f32v size, f32v sign)
{
    union lanes a, b;
    a.vector = size;
    b.vector = sign;
    a.bits = (a.bits & INT32_MAX) | (b.bits & INT32_MIN);
    return a.vector;
}

WITHIN f32v abs_lanes(f32v x) { return with_sign(x, splat(1)); }

WITHIN f32v sqrt_lanes(f32v x)
{
#if LANES == 16
    return _mm512_sqrt_ps(x);
#elif LANES == 8
    return _mm256_sqrt_ps(x);
#elif LANES == 4 && defined(__aarch64__)
    return (f32v)vsqrtq_f32((float32x4_t)x);
#else
    return each_lane(sqrtf, x);
#endif
}

/* From 2^23 on every float is whole. So adding that to a smaller one rounds it, with ties to even. */
WITHIN f32v round_lanes(f32v x)
{
    const f32v size = abs_lanes(x);
    if (LANES == 1) return each_lane(rintf, x);
    return choose(size < 0x1p23f, with_sign(size + 0x1p23f - 0x1p23f, x), x);
}

WITHIN f32v floor_lanes(f32v x)
{
    const f32v nearest = round_lanes(x);
    return choose(nearest > x, nearest - 1.0f, nearest);
}

WITHIN f32v ceil_lanes(f32v x) { return -floor_lanes(-x); }

/* Kahan's summation, in each lane. */
WITHIN void add_compensated_lanes(f32v *sum, f32v *excess, f32v x)
{
    const f32v term = x - *excess, next = *sum + term, error = next - *sum - term;
    *excess = choose(error - error == 0.0f, error, splat(0));
    *sum = next;
}

/* The coefficients start with that of the highest power. */
WITHIN f32v polynomial(const float *coefficients, int count, f32v x)
{
    f32v value = splat(coefficients[0]);
    UNROLLED for (int k = 1; k < count; k++) value = multiply_add(value, x, splat(coefficients[k]));
    return value;
}

/* 2^n, for a whole n from -126 to 127. The sum has the biased exponent in its low bits. */
WITHIN f32v power_of_two(f32v n)
{
    union lanes x;
    x.vector = n + (0x1.8p23f + 127);
    x.bits = (x.bits & 255) << 23;
    return x.vector;
}

/* The whole number nearest to one that is small. */
WITHIN f32v nearest_whole(f32v x) { return x + 0x1.8p23f - 0x1.8p23f; }

/* exp(x) / 2^n, where n is the whole number nearest to x / log(2). That logarithm is taken away in two parts, of
 * which the first is exact. */
WITHIN f32v exp_beyond(f32v x, f32v n)
{
    static const float series[] = {1.3947592e-3f, 8.369865e-3f, 4.1666247e-2f, 0.1666651f, 0.5f};
    const f32v rest = multiply_add(n, splat(2.1219444e-4f), multiply_add(n, splat(-355.0f / 512), x));
    return multiply_add(polynomial(series, 5, rest), rest * rest, rest) + 1.0f;
}

/* exp(x), for x from -80 to 80. */
WITHIN f32v moderate_exp(f32v x)
{
    const f32v n = nearest_whole(x * 1.442695f);
    return exp_beyond(x, n) * power_of_two(n);
}

/* The power comes in two halves, so that the result can be subnormal or infinite. What is far too low, as a masked
 * score is, goes through as 0, since underflowing is slow. */
WITHIN f32v exp_lanes(f32v x)
{
    const f32v bounded = choose(x < -104.0f, splat(0), choose(x > 89.0f, splat(89), x));
    const f32v n = nearest_whole(bounded * 1.442695f), half = nearest_whole(n * 0.5f);
    if (LANES == 1) return each_lane(expf, x);
    return choose(x < -104.0f, splat(0), exp_beyond(bounded, n) * power_of_two(half) * power_of_two(n - half));
}

/* It takes exp(-|x|), which can't overflow. */
WITHIN f32v sigmoid_lanes(f32v x)
{
    const f32v small = exp_lanes(-abs_lanes(x));
    return choose(x < 0.0f, small, splat(1)) / (small + 1.0f);
}

/* From 10 on the result rounds to 1. Near 0 the form with an exponential would cancel. */
WITHIN f32v tanh_lanes(f32v x)
{
    static const float series[] = {-5.704044e-3f, 2.0637863e-2f, -5.3739157e-2f, 0.13331432f, -0.3333328f};
    const f32v size = choose(abs_lanes(x) > 10.0f, splat(10), abs_lanes(x)), square = size * size;
    const f32v inner = multiply_add(polynomial(series, 5, square) * square, size, size);
    if (LANES == 1) return each_lane(tanhf, x);
    return with_sign(choose(size < 0.625f, inner, 1.0f - 2.0f / (moderate_exp(size + size) + 1.0f)), x);
}

/* From 4 on the result rounds to 1. Beyond 1 the series is that of log(1 - erf(x)). */
WITHIN f32v erf_lanes(f32v x)
{
    static const float series[] = {7.882497e-5f, -8.018855e-4f, 5.189312e-3f, -2.685433e-2f, 0.11283597f, -0.37612627f, 0.12837917f};
    static const float tail[] = {-1.11896e-3f, 8.947049e-3f, -4.0961977e-2f, -0.8432462f, -2.6389567f, -1.8496056f};
    const f32v size = choose(abs_lanes(x) > 4.0f, splat(4), abs_lanes(x));
    const f32v inner = multiply_add(polynomial(series, 7, size * size), size, size);
    if (LANES == 1) return each_lane(erff, x);
    return with_sign(choose(size < 1.0f, inner, 1.0f - moderate_exp(polynomial(tail, 6, size - 1.0f))), x);
}

/* Turns a row's next scores into their shares of its total so far, and scales its `sums` down to theirs. */
static void weigh_score_lanes(struct softmax *row, f32 *scores, idx count, f32 *sums, idx length)
{
    f32v greatest = splat(row->greatest), total = splat(0);
    f32 before = row->greatest, shift, earlier, factor;
    for (idx k = 0; k < count; k += LANES)
        greatest = max_lanes(greatest, load_between_f32(scores, k, 1, 0, clamp_lane(count - k), -INFINITY));
    row->greatest = across_lanes(max_f32, greatest);
    /* Later scores may be finite, so a start that is all -inf must not make NaN. */
    shift = row->greatest == -INFINITY ? 0 : row->greatest;
    earlier = row->total * expf(before - shift);
    for (idx k = 0; k < count; k += LANES) {
        const f32v share = exp_lanes(load_between_f32(scores, k, 1, 0, clamp_lane(count - k), -INFINITY) - shift);
        store_lanes_f32(scores + k, 1, count - k, share);
        total += share;
    }
    row->total = across_lanes(add_f32, total) + earlier;
    factor = row->total == 0 ? 0 : 1 / row->total;
    for (idx k = 0; k < count; k += LANES)
        store_lanes_f32(scores + k, 1, count - k, load_lanes_f32(scores + k, 1, count - k) * factor);
    for (idx k = 0; k < length; k += LANES)
        store_lanes_f32(sums + k, 1, length - k, load_lanes_f32(sums + k, 1, length - k) * (earlier * factor));
}
