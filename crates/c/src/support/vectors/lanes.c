union lanes {
    f32v vector;
    i32v bits;
    float at[LANES];
};

/* Taking zero away leaves every float as it is, even -0. */
WITHIN f32v splat(f32 x) { return (float)x - (f32v){0}; }

/* The condition is the result of a comparison. */
WITHIN f32v choose(i32v condition, f32v a, f32v b)
{
#if LANES > 1
    return (f32v)(((i32v)a & condition) | ((i32v)b & ~condition));
#else
    return condition ? a : b;
#endif
}

/* a * b + c. Under -std=c99 a compiler would not fuse the two on its own. */
WITHIN f32v multiply_add(f32v a, f32v b, f32v c)
{
#if LANES == 16
    return _mm512_fmadd_ps(a, b, c);
#elif LANES == 8
    return _mm256_fmadd_ps(a, b, c);
#elif LANES == 4 && defined(__aarch64__)
    return (f32v)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
#else
    return a * b + c;
#endif
}

WITHIN idx clamp_lane(idx lane)
{
    lane = lane < 0 ? 0 : lane;
    return lane < LANES ? lane : LANES;
}

/* How many lanes read before an index, if the first reads at `first`. */
WITHIN idx lanes_before(idx index, idx first, idx stride) { return clamp_lane((index - first + stride - 1) / stride); }

/* A bit for each lane from `low` up to `high`. Both are from 0 to 32. */
WITHIN u32 lane_bits(idx low, idx high) { return (u32)((((u64)1 << high) - 1) >> low << low); }

/* As a comparison gives it: which lanes are from `low` up to `high`. */
WITHIN i32v lane_mask(idx low, idx high)
{
    static const union { int32_t all[16]; i32v first; } numbers = {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}};
    return (numbers.first >= (int32_t)low) & (numbers.first < (int32_t)high);
}

/* The first `count` lanes of a vector, and `fill` in the others. */
WITHIN f32v first_lanes(f32v x, idx count, f32 fill)
{
    return count >= LANES ? x : choose(lane_mask(0, count), x, splat(fill));
}

/* An address that may lie outside the array, where a pointer may not be moved. */
WITHIN void *address_of(const void *array, idx bytes) { return (void *)((uintptr_t)array + (uintptr_t)bytes); }

static f32v gather_some_$1(const $1 *array, idx at, idx step, idx low, idx high, f32 fill)
{
    union lanes x;
    x.vector = splat(fill);
    for (idx lane = low; lane < high; lane++) x.at[lane] = (float)widen_$1(array[at + lane * step]);
    return x.vector;
}

/* Reads array[at + lane * step] into each lane from `low` up to `high`, and has `fill` in the others. */
WITHIN f32v gather_lanes_$1(const $1 *array, idx at, idx step, idx low, idx high, f32 fill)
{
    f32v x = {0};
    if (low > 0 || high < LANES) return gather_some_$1(array, at, step, low, high, fill);
#if LANES > 1
    UNROLLED for (int lane = 0; lane < LANES; lane++) x[lane] = (float)widen_$1(array[at + lane * step]);
#else
    x = (float)widen_$1(array[at]);
#endif
    return x;
}

WITHIN f32v load_between_$1(const $1 *array, idx at, idx step, idx low, idx high, f32 fill)
{
    return gather_lanes_$1(array, at, step, low, high, fill);
}

/* The same as a gather, in one or two loads where the machine has them. No byte of another lane is touched. */
WITHIN f32v load_between_f32(const f32 *array, idx at, idx step, idx low, idx high, f32 fill)
{
#if LANES == 16
    if (step == 1) return _mm512_mask_loadu_ps(splat(fill), (__mmask16)lane_bits(low, high), address_of(array, 4 * at));
    if (step == 2) {
        const u32 evens = lane_bits(2 * low, 2 * high) & 0x55555555u;
        const f32v front = _mm512_mask_loadu_ps(splat(fill), (__mmask16)evens, address_of(array, 4 * at));
        const f32v back = _mm512_mask_loadu_ps(splat(fill), (__mmask16)(evens >> 16), address_of(array, 4 * at + 64));
        return _mm512_permutex2var_ps(front, _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30), back);
    }
#elif LANES > 1
    if (step == 1 && low == 0 && high == LANES) return *(const unaligned_f32v *)address_of(array, 4 * at);
#endif
#if LANES == 8
    if (step == 1) {
        const i32v mask = lane_mask(low, high);
        return choose(mask, _mm256_maskload_ps(address_of(array, 4 * at), (__m256i)mask), splat(fill));
    }
#endif
    return gather_lanes_f32(array, at, step, low, high, fill);
}

WITHIN f32v load_between_f16(const f16 *array, idx at, idx step, idx low, idx high, f32 fill)
{
    if (step == 1 && low == 0 && high == LANES) {
#if LANES == 16
        return _mm512_cvtph_ps(_mm256_loadu_si256(address_of(array, 2 * at)));
#elif LANES == 8 && defined(__F16C__)
        return _mm256_cvtph_ps(_mm_loadu_si128(address_of(array, 2 * at)));
#elif LANES == 4 && defined(__aarch64__)
        return (f32v)vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(address_of(array, 2 * at))));
#endif
    }
    return gather_some_f16(array, at, step, low, high, fill);
}

/* Reads `count` elements, or LANES if that is fewer. Any other lanes are 0. */
WITHIN f32v load_lanes_$1(const $1 *first, idx step, idx count)
{
    return load_between_$1(first, 0, step, 0, clamp_lane(count), 0);
}

WITHIN $1 narrow_lane_$1(f32 x) { return ($1)x; }

WITHIN f16 narrow_lane_f16(f32 x) { return narrow_f16(x); }

static void scatter_some_$1($1 *first, idx step, idx low, idx high, f32v vector)
{
    union lanes x;
    x.vector = vector;
    for (idx lane = low; lane < high; lane++) first[lane * step] = narrow_lane_$1(x.at[lane]);
}

/* Writes each lane from `low` up to `high` to first[lane * step]. */
WITHIN void store_between_$1($1 *first, idx step, idx low, idx high, f32v x)
{
    scatter_some_$1(first, step, low, high, x);
}

WITHIN void store_between_f32(f32 *first, idx step, idx low, idx high, f32v x)
{
#if LANES == 16
    if (step == 1) _mm512_mask_storeu_ps(address_of(first, 0), (__mmask16)lane_bits(low, high), x);
    else
#elif LANES > 1
    if (step == 1 && low == 0 && high == LANES) *(unaligned_f32v *)address_of(first, 0) = x;
    else
#else
    if (low < high) *first = x;
    else
#endif
#if LANES == 8
    if (step == 1) _mm256_maskstore_ps(address_of(first, 0), (__m256i)lane_mask(low, high), x);
    else
#endif
        scatter_some_f32(first, step, low, high, x);
}

WITHIN void store_between_f16(f16 *first, idx step, idx low, idx high, f32v x)
{
#if LANES == 16
    if (step == 1 && low == 0 && high == LANES) _mm256_storeu_si256(address_of(first, 0), _mm512_maskz_cvtps_ph(0xffff, x, 0));
    else
#elif LANES == 8 && defined(__F16C__)
    if (step == 1 && low == 0 && high == LANES) _mm_storeu_si128(address_of(first, 0), _mm256_cvtps_ph(x, 0));
    else
#elif LANES == 4 && defined(__aarch64__)
    if (step == 1 && low == 0 && high == LANES) vst1_u16(address_of(first, 0), vreinterpret_u16_f16(vcvt_f16_f32((float32x4_t)x)));
    else
#endif
        scatter_some_f16(first, step, low, high, x);
}

/* Writes `count` elements, or LANES if that is fewer. */
WITHIN void store_lanes_$1($1 *first, idx step, idx count, f32v x)
{
    store_between_$1(first, step, 0, clamp_lane(count), x);
}

/* Drops the bits that the type lacks. */
WITHIN f32v round_lanes_$1(f32v x)
{
    $1 narrow[LANES];
    store_lanes_$1(narrow, 1, LANES, x);
    return load_lanes_$1(narrow, 1, LANES);
}

/* Applies a function that has no form for vectors. */
WITHIN f32v each_lane(float (*function)(float), f32v vector)
{
    union lanes x;
    x.vector = vector;
    for (int lane = 0; lane < LANES; lane++) x.at[lane] = function(x.at[lane]);
    return x.vector;
}

WITHIN f32v each_pair(f32 (*function)(f32, f32), f32v first, f32v second)
{
    union lanes a, b;
    a.vector = first;
    b.vector = second;
    for (int lane = 0; lane < LANES; lane++) a.at[lane] = function(a.at[lane], b.at[lane]);
    return a.vector;
}

/* Combines all the lanes, by halves. */
WITHIN f32 across_lanes(f32 (*function)(f32, f32), f32v vector)
{
    union lanes x;
    x.vector = vector;
    UNROLLED for (int lane = 1; lane < LANES; lane++) {
        const int own = LANES - lane;
        x.at[(own - 1) / 2] = function(x.at[(own - 1) / 2], x.at[own]);
    }
    return x.at[0];
}

WITHIN f32 add_f32(f32 a, f32 b) { return a + b; }

WITHIN f32 mul_f32(f32 a, f32 b) { return a * b; }
