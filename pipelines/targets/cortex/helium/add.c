/* The sum of two quantized tensors of one shape, 8 elements at a time. */
#include "vectors.h"

/* The bits that each operand is shifted left by. The rule that selects the kernel asks for this many. */
enum { HELIUM_HEADROOM = 20 };

typedef struct {
    int32_t multiplier, shift;
} helium_factor;

#if HELIUM_HAS_VECTORS
/* `rescale` by the factor whose operands start with `name`. Its shift is at most 0. */
#define HELIUM_RESCALE_BY(name, sums, keeps_negatives) \
    "vqrdmulh.s32 " sums ", " sums ", %[" name "multiplier]\n" \
    ".if %c[" name "right]\n" \
    ".if " keeps_negatives "\n" HELIUM_LOWER_NEGATIVES(sums, "%[one]") ".endif\n" \
    "vrshr.s32 " sums ", " sums ", #%c[" name "right]\n" \
    ".endif\n"

/* Brings 8 elements to the common scale. A half has room for 4 bits of the headroom, and widening adds the other 16. */
#define HELIUM_TERM(name, even, odd) \
    "vldrb.s16 " odd ", [%[" name "]], #8\n" \
    "vmlas.s16 " odd ", q4, %[" name "offset]\n" \
    "vshllb.s16 " even ", " odd ", #16\n" \
    "vshllt.s16 " odd ", " odd ", #16\n" \
    HELIUM_RESCALE_BY(name, even, "1") HELIUM_RESCALE_BY(name, odd, "1")
#endif

CORTEX_INLINE int32_t helium_term(int32_t element, int32_t zero, helium_factor factor)
{
    return cortex_rescale_apart((element - zero) * (1 << HELIUM_HEADROOM), factor.multiplier, factor.shift);
}

CORTEX_INLINE void helium_add(const int8_t *a, const int8_t *b, int8_t *out, int count, int32_t a_zero,
                              int32_t a_multiplier, int32_t a_shift, int32_t b_zero, int32_t b_multiplier,
                              int32_t b_shift, int32_t multiplier, int32_t shift, int32_t zero, int32_t low,
                              int32_t high)
{
    helium_factor a_factor = {a_multiplier, a_shift};
    helium_factor b_factor = {b_multiplier, b_shift};
#if HELIUM_HAS_VECTORS
    helium_output output = {zero, low, high, 1};
    if (HELIUM_KNOWS(output, a_shift + b_shift + shift) && count >= 8) {
        int rounds = count / 8;
        __asm__ volatile("vmov.i16 q4, #16\n"
                         "ldr lr, %[rounds]\n"
                         "1:\n"
                         HELIUM_TERM("a", "q0", "q1") HELIUM_TERM("b", "q2", "q3")
                         "vadd.i32 q0, q0, q2\n"
                         "vadd.i32 q1, q1, q3\n"
                         HELIUM_RESCALE_BY("", "q0", "%c[keeps_negatives]")
                         HELIUM_RESCALE_BY("", "q1", "%c[keeps_negatives]")
                         "vqmovnb.s32 q0, q0\n"
                         "vqmovnt.s32 q0, q1\n"
                         HELIUM_FINISH_HALVES("q0", "%[zero]", "q1")
                         "vstrb.16 q0, [%[out]], #8\n"
                         "le lr, 1b"
                         : [a] "+&l"(a), [b] "+&l"(b), [out] "+&l"(out)
                         : [rounds] "m"(rounds), [aoffset] "r"(-16 * a_zero), [boffset] "r"(-16 * b_zero),
                           [amultiplier] "r"(a_multiplier), [bmultiplier] "r"(b_multiplier),
                           [multiplier] "r"(multiplier), [one] "r"(1), [zero] "r"(zero), [aright] "i"(-a_shift),
                           [bright] "i"(-b_shift), [right] "i"(-shift), HELIUM_OUTPUT_OPERANDS(output)
                         : "lr", "q0", "q1", "q2", "q3", "q4", HELIUM_STATE);
        count %= 8;
    }
#endif
    for (int at = 0; at < count; at++) {
        int32_t sum = helium_term(a[at], a_zero, a_factor) + helium_term(b[at], b_zero, b_factor);
        out[at] = (int8_t)cortex_clamp(cortex_rescale_apart(sum, multiplier, shift) + zero, low, high);
    }
}
