static inline f32 widen_f16(f16 x)
{
    union { u32 bits; f32 value; } wide;
    u32 exponent = x >> 10 & 31, fraction = x & 1023u;
    wide.bits = (exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13;
    if (exponent == 0) wide.value = (f32)fraction * 0x1p-24f;
    return x >> 15 ? -wide.value : wide.value;
}

static inline f16 narrow_f16(f64 x)
{
    int exponent = -13, sign = signbit(x) ? 0x8000 : 0;
    if (x != x) return 0x7e00;
    if (fabs(x) >= 65520) return (f16)(sign | 0x7c00);
    if (fabs(x) >= 0x1p-14) frexp(x, &exponent);
    return (f16)(sign | (((exponent + 13) << 10) + (int)rint(ldexp(fabs(x), 11 - exponent))));
}

static inline f32 widen_bf16(bf16 x)
{
    union { u32 bits; f32 value; } wide;
    wide.bits = (u32)x << 16;
    return wide.value;
}

static inline bf16 narrow_bf16(f32 x)
{
    union { u32 bits; f32 value; } wide;
    wide.value = x;
    if ((wide.bits & 0x7fffffffu) > 0x7f800000u) return 0x7fc0;
    return (bf16)((wide.bits + 0x7fffu + (wide.bits >> 16 & 1)) >> 16);
}

static inline u8 is_nan_$1($1 x) { return x != x; }

static inline $1 relu_$1($1 x) { return x <= 0 ? 0 : x; }

static inline $1 sign_$1($1 x) { return x > 0 ? 1 : x < 0 ? -1 : x == 0 ? 0 : x; }

static inline $1 sigmoid_$1($1 x) { return 1 / (1 + exp$F1(-x)); }

static inline $1 max_$1($1 a, $1 b) { return a > b || a != a ? a : b; }

static inline $1 min_$1($1 a, $1 b) { return a < b || a != a ? a : b; }

static inline $1 pow_$1($1 a, $1 b) { return pow$F1(a, b); }

static inline $1 atan2_$1($1 a, $1 b) { return atan2$F1(a, b); }

static inline $1 fmod_$1($1 a, $1 b) { return fmod$F1(a, b); }

static inline $1 mod_$1($1 a, $1 b)
{
    $1 rest = fmod$F1(a, b);
    return rest != 0 && (a < 0) != (b < 0) ? rest + b : rest;
}

static inline $2 saturate_$1_$2($1 x)
{
    if (x >= ($1)$MAX2) return $MAX2;
    if (x <= ($1)$MIN2) return $MIN2;
    return x == x ? ($2)x : 0;
}

/* Kahan's summation: `excess` is what the last addition put in too much. It is dropped once the sum is not finite. */
static inline void add_compensated_$1($1 *sum, $1 *excess, $1 x)
{
    $1 term = x - *excess, next = *sum + term, error = next - *sum - term;
    *excess = error - error == 0 ? error : 0;
    *sum = next;
}
