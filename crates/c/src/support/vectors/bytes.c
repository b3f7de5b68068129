/* It rounds towards zero. Every lane must be within the range of an i32. */
WITHIN i32v to_integers(f32v x)
{
#if LANES > 1
    return __builtin_convertvector(x, i32v);
#else
    return (i32v)x;
#endif
}

WITHIN f32v to_floats(i32v x)
{
#if LANES > 1
    return __builtin_convertvector(x, f32v);
#else
    return (f32v)x;
#endif
}

/* The sum wraps, as that of a product of integers must. */
WITHIN i32v add_wrapping(i32v a, i32v b) { return (i32v)((u32v)a + (u32v)b); }

/* The sums of a product of bytes are integers, in a tile that is declared as floats. */
WITHIN i32v load_integers(const f32 *first, idx count)
{
#if LANES > 1
    return (i32v)load_lanes_f32(first, 1, count);
#else
    return count > 0 ? *(const i32 *)first : 0;
#endif
}

WITHIN void store_integers(f32 *first, idx count, i32v x)
{
#if LANES > 1
    store_lanes_f32(first, 1, count, (f32v)x);
#else
    if (count > 0) *(i32 *)first = x;
#endif
}

/* The nearest floats to some integer sums, once their bias is added. */
WITHIN f32v biased_floats(i32v sums, i32 bias) { return to_floats(add_wrapping(sums, (int32_t)bias + (i32v){0})); }

WITHIN f32v saturate_lanes_$1(f32v x)
{
    const f32v number = choose(x == x, x, splat(0)), raised = choose(number < (float)$MIN1, splat($MIN1), number);
    return to_floats(to_integers(choose(raised > (float)$MAX1, splat($MAX1), raised)));
}

/* Each lane gets its byte without a sign. Flipping the top bit, and then taking it away, gives back any sign. */
WITHIN f32v load_between_$1(const $1 *array, idx at, idx step, idx low, idx high, f32 fill)
{
#if LANES == 16 && defined(__AVX512BW__) && defined(__AVX512VL__)
    if (step == 1 || step == 2) {
        const u32 wanted = step == 1 ? lane_bits(low, high) : lane_bits(2 * low, 2 * high) & 0x55555555u;
        const i32v x = (i32v)(step == 1 ? _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8((__mmask16)wanted, address_of(array, at)))
                                        : _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi8(wanted, address_of(array, at))));
        return _mm512_mask_mov_ps(splat(fill), (__mmask16)lane_bits(low, high), to_floats((x ^ -$MIN1) + $MIN1));
    }
#elif LANES == 8
    if (step == 1 && low == 0 && high == LANES)
        return to_floats(((i32v)_mm256_cvtepu8_epi32(_mm_loadl_epi64(address_of(array, at))) ^ -$MIN1) + $MIN1);
#elif LANES == 4 && defined(__aarch64__)
    if (step == 1 && low == 0 && high == LANES) {
        uint32_t four;
        __builtin_memcpy(&four, address_of(array, at), 4);
        return to_floats(((i32v)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(four)))) ^ -$MIN1) + $MIN1);
    }
#endif
    return gather_lanes_$1(array, at, step, low, high, fill);
}

WITHIN void store_between_$1($1 *first, idx step, idx low, idx high, f32v x)
{
#if LANES == 16
    if (step == 1) _mm512_mask_cvtepi32_storeu_epi8(address_of(first, 0), (__mmask16)lane_bits(low, high), (__m512i)to_integers(x));
    else
#elif LANES > 1
    if (low == 0 && high == LANES) {
        const i32v whole = to_integers(x);
        UNROLLED for (int lane = 0; lane < LANES; lane++) first[lane * step] = ($1)whole[lane];
    } else
#endif
        scatter_some_$1(first, step, low, high, x);
}
