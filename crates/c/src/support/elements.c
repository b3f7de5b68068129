static inline $1 widen_$1($1 x) { return x; }

static inline u8 truth_$1($1 x) { return x != 0; }

static inline $1 pick_$1(u8 condition, $1 a, $1 b) { return condition ? a : b; }

static inline u8 equal_$1($1 a, $1 b) { return a == b; }

static inline u8 less_$1($1 a, $1 b) { return a < b; }

static inline u8 less_or_equal_$1($1 a, $1 b) { return a <= b; }

static inline u8 greater_$1($1 a, $1 b) { return a > b; }

static inline u8 greater_or_equal_$1($1 a, $1 b) { return a >= b; }

static inline idx least(idx a, idx b) { return a < b ? a : b; }

static inline idx edge_index(idx index, idx extent) { return index < 0 ? 0 : least(index, extent - 1); }

static inline idx wrap_index(idx index, idx extent) { return (index % extent + extent) % extent; }

static inline idx reflect_index(idx index, idx extent)
{
    idx period = 2 * extent - 2, phase = period > 0 ? wrap_index(index, period) : 0;
    return least(phase, period - phase);
}

/* How many of a window's taps lie before an index, if the first is at `first`. */
static inline idx taps_before(idx index, idx first, idx dilation, idx taps)
{
    return index <= first ? 0 : least((index - first + dilation - 1) / dilation, taps);
}
