/* Pools and means of NHWC images. A lane is a channel. */
#include "../window.h"
#include "vectors.h"

/* The pixels that one result is made from. */
typedef struct {
    const int8_t *first;
    int rows, columns;
    int pitch; /* The bytes from one row to the next. */
    int channels;
} helium_area;

/* What is done to a sum: `start` is added, it is rescaled, and `zero` is added. */
typedef struct {
    int32_t start, multiplier, shift, zero;
} helium_scaling;

#if HELIUM_HAS_VECTORS
/* Does `FIRST` and then `EACH` for each pixel, whose bytes are in q1, and then `LAST`, which leaves results in q0.
   A vector holds `lanes` channels of `bits` each, and `type` is how they are loaded. */
#define HELIUM_OVER_AREA(lanes, bits, type, FIRST, EACH, LAST) \
    "1: vctp." bits " %[left]\n" FIRST \
    "mov r1, %[first]\n" \
    "mov r2, %[rows]\n" \
    "2: mov r0, r1\n" \
    "dls lr, %[columns]\n" \
    "3:\n" \
    ".if %c[channels] %% " lanes "\n vpst\n" HELIUM_ACCESS("vldrbt." type " q1", "r0", "%c[channels]") \
    ".else\n" HELIUM_ACCESS("vldrb." type " q1", "r0", "%c[channels]") ".endif\n" \
    EACH \
    "le lr, 3b\n" \
    "add r1, %[pitch]\n" \
    "subs r2, #1\n" \
    "bne 2b\n" LAST \
    "vpst\n" \
    "vstrbt." bits " q0, [%[out]], #" lanes "\n" \
    "add %[first], #" lanes "\n" \
    "subs %[left], #" lanes "\n" \
    "bgt 1b"
#define HELIUM_AREA_RESULTS(area) [first] "+&r"((area).first), [left] "+&r"(left), [out] "+&r"(results)
#define HELIUM_AREA_OPERANDS(area) \
    [rows] "r"((area).rows), [columns] "r"((area).columns), [pitch] "r"((area).pitch), [channels] "i"((area).channels)
#endif

CORTEX_INLINE void helium_sum_area(helium_area area, helium_scaling scaling, int8_t *out)
{
#if HELIUM_HAS_VECTORS
    if (__builtin_constant_p(area.channels + scaling.shift + scaling.zero)) {
        int left = area.channels;
        CORTEX_PINNED(int8_t *, results, "r3") = out;
        __asm__ volatile(HELIUM_OVER_AREA("4", "32", "s32", "vdup.32 q0, %[start]\n", "vadd.i32 q0, q0, q1\n",
                                          ".if %c[shift] > 0\n vshl.i32 q0, q0, #%c[shift]\n .endif\n"
                                          "vqrdmulh.s32 q0, q0, %[multiplier]\n"
                                          ".if %c[shift] < 0\n"
                                          "movs r0, #1\n" HELIUM_LOWER_NEGATIVES("q0", "r0")
                                          "vrshr.s32 q0, q0, #-%c[shift]\n"
                                          ".endif\n"
                                          "vqmovnb.s32 q0, q0\n"
                                          ".if %c[zero]\n mov r0, #%c[zero]\n vqadd.s16 q0, q0, r0\n .endif\n"
                                          "vqmovnb.s16 q0, q0\n")
                         : HELIUM_AREA_RESULTS(area)
                         : HELIUM_AREA_OPERANDS(area), [start] "r"(scaling.start), [multiplier] "r"(scaling.multiplier),
                           [shift] "i"(scaling.shift), [zero] "i"(scaling.zero)
                         : "r0", "r1", "r2", "lr", "q0", "q1", HELIUM_STATE);
        return;
    }
#endif
    for (int channel = 0; channel < area.channels; channel++) {
        int32_t sum = scaling.start;
        for (int row = 0; row < area.rows; row++)
            for (int column = 0; column < area.columns; column++)
                sum += area.first[row * area.pitch + column * area.channels + channel];
        sum = cortex_rescale_apart(sum, scaling.multiplier, scaling.shift);
        out[channel] = (int8_t)cortex_clamp(cortex_wrapping_add(sum, scaling.zero), -128, 127);
    }
}

CORTEX_INLINE void helium_max_area(helium_area area, int8_t *out)
{
#if HELIUM_HAS_VECTORS
    if (__builtin_constant_p(area.channels)) {
        int left = area.channels;
        CORTEX_PINNED(int8_t *, results, "r3") = out;
        __asm__ volatile(HELIUM_OVER_AREA("16", "8", "8", "vmov.i8 q0, #128\n", "vmax.s8 q0, q0, q1\n", "")
                         : HELIUM_AREA_RESULTS(area)
                         : HELIUM_AREA_OPERANDS(area)
                         : "r0", "r1", "r2", "lr", "q0", "q1", HELIUM_STATE);
        return;
    }
#endif
    for (int channel = 0; channel < area.channels; channel++) {
        int most = -128;
        for (int row = 0; row < area.rows; row++)
            for (int column = 0; column < area.columns; column++)
                most = helium_max(most, area.first[row * area.pitch + column * area.channels + channel]);
        out[channel] = (int8_t)most;
    }
}

/* Divides a sum of up to 2048 bytes by their count. The multiplier is just too large, so ties go away from zero, and
   by too little to carry any other quotient past a half. */
CORTEX_INLINE helium_scaling helium_division(int count)
{
    helium_scaling scaling = {0, count == 1 ? INT32_MAX : (int32_t)(0x80000000u / (uint32_t)count + 1), 0, 0};
    return scaling;
}

/* The part of a window that lies inside the image. */
CORTEX_INLINE helium_area helium_area_at(cortex_window window, cortex_position at)
{
    int rows = window.down.taps, columns = window.across.taps;
    if (window.down.is_padded) {
        rows = helium_min(at.top + rows, window.down.extent) - helium_max(at.top, 0);
        at.top = helium_max(at.top, 0);
    }
    if (window.across.is_padded) {
        columns = helium_min(at.left + columns, window.across.extent) - helium_max(at.left, 0);
        at.left = helium_max(at.left, 0);
    }
    helium_area area = {at.image + cortex_pixel_offset(window, at.top, at.left), rows, columns,
                        (int)cortex_pixel_offset(window, 1, 0), window.channels};
    return area;
}

CORTEX_INLINE void helium_pool(const int8_t *x, int8_t *out, const int32_t *x_shape, const int32_t *out_shape,
                               const int32_t *taps, const int32_t *strides, const int32_t *pads, int is_max,
                               int is_backward)
{
    static const int32_t dilations[2] = {1, 1};
    cortex_window window = cortex_window_of(x_shape, out_shape, taps, strides, dilations, pads, is_backward);
    int pixels = cortex_count_positions(window);
    cortex_position at = cortex_first_position(window, x);
    for (int done = 0; done < pixels; done++, cortex_advance(window, x, &at)) {
        helium_area area = helium_area_at(window, at);
        int8_t *results = out + (ptrdiff_t)(is_backward ? pixels - 1 - done : done) * window.channels;
        if (is_max) helium_max_area(area, results);
        else helium_sum_area(area, helium_division(area.rows * area.columns), results);
    }
}

/* For each of `groups`, the sum of `count` pixels. */
CORTEX_INLINE void helium_sum_groups(const int8_t *x, int8_t *out, int groups, int count, int channels,
                                     helium_scaling scaling)
{
    for (int group = 0; group < groups; group++) {
        helium_area area = {x + (ptrdiff_t)group * count * channels, 1, count, 0, channels};
        helium_sum_area(area, scaling, out + group * channels);
    }
}

CORTEX_INLINE void helium_mean(const int8_t *x, int8_t *out, int groups, int count, int channels)
{
    helium_sum_groups(x, out, groups, count, channels, helium_division(count));
}

CORTEX_INLINE void helium_sum(const int8_t *x, int8_t *out, int groups, int count, int channels, int32_t x_zero,
                              int32_t multiplier, int32_t shift, int32_t zero)
{
    helium_scaling scaling = {-x_zero * count, multiplier, shift, zero};
    helium_sum_groups(x, out, groups, count, channels, scaling);
}
