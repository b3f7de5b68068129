static inline $1 abs_$1($1 x) { return x; }

static inline $1 sign_$1($1 x) { return x != 0; }

static inline $1 div_$1($1 a, $1 b) { return b == 0 ? 0 : ($1)(a / b); }

static inline $1 fmod_$1($1 a, $1 b) { return b == 0 ? 0 : ($1)(a % b); }

static inline $1 mod_$1($1 a, $1 b) { return fmod_$1(a, b); }

static inline $1 pow_$1($1 a, $1 b) { return raise_$1(a, b); }

static inline $1 shift_right_$1($1 a, $1 b) { return b < 8 * sizeof a ? ($1)(a >> b) : 0; }

/* An index into an axis, or -1 if it is out of range. */
static inline idx index_$1($1 index, u64 extent) { return index < extent ? (idx)index : -1; }

static inline $1 share_$1($1 whole, $1 rest) { (void)rest; return whole; }
