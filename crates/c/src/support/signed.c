static inline $1 abs_$1($1 x) { return x < 0 ? neg_$1(x) : x; }

static inline $1 sign_$1($1 x) { return ($1)((x > 0) - (x < 0)); }

static inline $1 div_$1($1 a, $1 b) { return b == 0 ? 0 : b == -1 ? neg_$1(a) : ($1)(a / b); }

static inline $1 fmod_$1($1 a, $1 b) { return b == 0 || b == -1 ? 0 : ($1)(a % b); }

static inline $1 mod_$1($1 a, $1 b)
{
    $1 rest = fmod_$1(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? ($1)(rest + b) : rest;
}

static inline $1 pow_$1($1 a, $1 b) { return b >= 0 || a == 1 || a == -1 ? raise_$1(a, (u64)b) : 0; }

static inline $1 shift_right_$1($1 a, $1 b) { return ($1)((u64)b < 8 * sizeof a ? a >> b : -(a < 0)); }

/* An index into an axis, which counts from the end if it is negative. The result is -1 if it is out of range. */
static inline idx index_$1($1 index, i64 extent)
{
    return index < -extent || index >= extent ? -1 : (idx)(index < 0 ? index + extent : index);
}

/* The mean that `add_share` has summed, rounded towards zero. */
static inline $1 share_$1($1 whole, $1 rest)
{
    return whole - (whole > 0 && rest < 0) + (whole < 0 && rest > 0);
}

/* A quotient rounded to the nearest, with ties away from zero. The divisor is positive. */
static inline $1 nearest_quotient_$1($1 a, $1 b) { return (a < 0 ? a - b / 2 : a + b / 2) / b; }
