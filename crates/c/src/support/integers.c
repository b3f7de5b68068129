static inline u8 is_nan_$1($1 x) { (void)x; return 0; }

static inline $1 neg_$1($1 x) { return ($1)(0 - ($WRAPPING1)x); }

static inline $1 relu_$1($1 x) { return x > 0 ? x : 0; }

static inline $1 add_$1($1 a, $1 b) { return ($1)(($WRAPPING1)a + ($WRAPPING1)b); }

static inline $1 sub_$1($1 a, $1 b) { return ($1)(($WRAPPING1)a - ($WRAPPING1)b); }

static inline $1 mul_$1($1 a, $1 b) { return ($1)(($WRAPPING1)a * ($WRAPPING1)b); }

static inline $1 max_$1($1 a, $1 b) { return a > b ? a : b; }

static inline $1 min_$1($1 a, $1 b) { return a < b ? a : b; }

static inline $1 shift_left_$1($1 a, $1 b) { return (u64)b < 8 * sizeof a ? ($1)(($WRAPPING1)a << b) : 0; }

static inline $1 raise_$1($1 base, u64 exponent)
{
    $1 power = 1;
    for (; exponent > 0; exponent /= 2, base = mul_$1(base, base))
        if (exponent % 2) power = mul_$1(power, base);
    return power;
}

/* A mean whose sum may not fit its type. The sum so far is whole * count + rest. */
static inline void add_share_$1($1 *whole, $1 *rest, $1 x, $1 count)
{
    $1 carry = *rest + x % count;
    *whole += x / count + carry / count;
    *rest = carry % count;
}
