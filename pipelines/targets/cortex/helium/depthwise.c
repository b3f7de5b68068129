/* A depthwise conv with any window of up to 256 taps. A lane is a channel, and there are 16 at a time.

   Widening each product to 32 bits would take more instructions than making it. So each channel has two sums of 16
   bits: that of its products, which wraps, and that of their high bytes, which doesn't. Their difference is the sum of
   the low bytes, which fits 16 bits too.

   For each pixel, the scratch lists the address of each tap. A tap in the padding reads a row of zero points. */
#include "../window.h"
#include "vectors.h"

typedef const int8_t *CORTEX_MAY_ALIAS helium_tap;

#if HELIUM_HAS_VECTORS
/* A load or a store that leaves out the lanes past the last channel. */
#define HELIUM_FOR_CHANNELS(access, operands) \
    ".if %c[channels] %% 16\n vpst\n" access "t" operands "\n .else\n" access operands "\n .endif\n"

#define HELIUM_ADD_PRODUCTS(multiply, wrapped, highs) \
    multiply " q2, q0, q1\n" \
    "vadd.i16 " wrapped ", " wrapped ", q2\n" \
    "vqdmlah.s16 " highs ", q2, %[high_byte]\n"

/* Joins the bottom or top halves of two sums, rescales them, and narrows them into the same halves of `to`. */
#define HELIUM_JOIN(half, lows, highs, entry, to) \
    "vldrw.u32 q0, [%[table], #48 * " entry "]\n" \
    "vmovl" half ".u16 q1, " lows "\n" \
    "vadd.i32 q0, q0, q1\n" \
    "vshll" half ".s16 q1, " highs ", #8\n" \
    "vadd.i32 q0, q0, q1\n" \
    HELIUM_RESCALE("q0", "q1", "q2", "48 * " entry " + 16", "r0") \
    "vqmovn" half ".s32 " to ", q0\n"
#endif

/* Computes one pixel. For each 16 channels, `w` has a vector for each tap, and the table has 4 entries. Widening takes
   every other lane, so entry `i` is for the channels `i`, `i + 4`, `i + 8` and `i + 12`. Each channel of the operand
   serves `2^depth_bits` of these. */
CORTEX_INLINE void helium_weigh_taps(const helium_tap *taps, int count, int channels, int depth_bits,
                                     const int8_t *w, const int32_t *table, helium_output output, int8_t *out)
{
#if HELIUM_HAS_VECTORS
    if (HELIUM_KNOWS(output, count + channels + depth_bits)) {
        int channel = 0;
        __asm__ volatile("1:\n"
                         ".if %c[channels] %% 16\n movw r0, #%c[channels]\n sub r0, %[channel]\n vctp.8 r0\n .endif\n"
                         "vmov.i16 q4, #0\n vmov.i16 q5, #0\n vmov.i16 q6, #0\n vmov.i16 q7, #0\n"
                         ".if %c[depth_bits]\n movs r0, #0\n vidup.u8 q3, r0, #1\n vshr.u8 q3, q3, #%c[depth_bits]\n .endif\n"
                         "mov r1, %[taps]\n"
                         "dls lr, %[count]\n"
                         "2: ldr r0, [r1], #4\n"
                         ".if %c[depth_bits]\n"
                         "add r0, r0, %[channel], lsr #%c[depth_bits]\n" HELIUM_FOR_CHANNELS("vldrb", ".u8 q0, [r0, q3]")
                         ".else\n"
                         "add r0, %[channel]\n" HELIUM_FOR_CHANNELS("vldrb", ".8 q0, [r0]")
                         ".endif\n"
                         "vldrb.8 q1, [%[w]], #16\n"
                         HELIUM_ADD_PRODUCTS("vmullb.s8", "q4", "q5") HELIUM_ADD_PRODUCTS("vmullt.s8", "q6", "q7")
                         "le lr, 2b\n"

                         "mvn r0, #255\n"
                         "vmla.s16 q4, q5, r0\n"
                         "vmla.s16 q6, q7, r0\n"
                         ".if %c[keeps_negatives]\n movs r0, #1\n .endif\n"
                         HELIUM_JOIN("b", "q4", "q5", "0", "q3") HELIUM_JOIN("t", "q4", "q5", "2", "q3")
                         HELIUM_JOIN("b", "q6", "q7", "1", "q4") HELIUM_JOIN("t", "q6", "q7", "3", "q4")
                         "add %[table], #4 * 48\n"
                         "vqadd.s16 q3, q3, %[zero]\n"
                         "vqadd.s16 q4, q4, %[zero]\n"
                         "vqmovnb.s16 q0, q3\n"
                         "vqmovnt.s16 q0, q4\n"
                         HELIUM_CLAMP("q0", "q1")
                         HELIUM_FOR_CHANNELS("vstrb", ".8 q0, [%[out]], #16")
                         "add %[channel], #16\n"
                         "cmp %[channel], %[end]\n"
                         "blo 1b"
                         : [channel] "+&r"(channel), [w] "+&r"(w), [table] "+&r"(table), [out] "+&r"(out)
                         : [taps] "r"(taps), [count] "r"(count), [end] "r"(channels), [channels] "i"(channels),
                           [depth_bits] "i"(depth_bits), [high_byte] "r"(128), [zero] "r"(output.zero),
                           HELIUM_OUTPUT_OPERANDS(output)
                         : "r0", "r1", "lr", "q0", "q1", "q2", "q3", "q4", "q5", "q6", "q7", HELIUM_STATE);
        return;
    }
#endif
    for (int channel = 0; channel < channels; channel++) {
        int block = channel / HELIUM_BYTES;
        int lane = channel % HELIUM_BYTES;
        int32_t sum = 0;
        for (int tap = 0; tap < count; tap++)
            sum += taps[tap][channel >> depth_bits] * w[(block * count + tap) * HELIUM_BYTES + lane];
        const int32_t *entry = table + (block * 4 + lane % 4) * HELIUM_ENTRY_WORDS;
        out[channel] = (int8_t)helium_requantize(sum, entry, lane / 4, output);
    }
}

/* The scratch holds 8 bytes for each tap, which is enough on a desktop too, and then the row of zero points. */
CORTEX_INLINE void helium_depthwise(const int8_t *x, const int8_t *w, const int32_t *table, int8_t *out, void *scratch,
                                    const int32_t *x_shape, const int32_t *out_shape, const int32_t *taps,
                                    const int32_t *strides, const int32_t *dilations, const int32_t *pads,
                                    int32_t x_zero, int32_t zero, int32_t low, int32_t high, int shifts_right,
                                    int is_backward)
{
    cortex_window window = cortex_window_of(x_shape, out_shape, taps, strides, dilations, pads, is_backward);
    helium_output output = {zero, low, high, shifts_right};
    int count = taps[0] * taps[1];
    int channels = out_shape[3];
    int depth = channels / window.channels;
    int depth_bits = (depth > 1) + (depth > 2) + (depth > 4) + (depth > 8) + (depth > 16) + (depth > 32);
    helium_tap *addresses = (helium_tap *)scratch;
    int8_t *padding = (int8_t *)scratch + 8 * count;
    if (window.down.is_padded || window.across.is_padded) helium_fill(padding, x_zero, window.channels);

    int pixels = cortex_count_positions(window);
    cortex_position at = cortex_first_position(window, x);
    for (int done = 0; done < pixels; done++, cortex_advance(window, x, &at)) {
        helium_tap *address = addresses;
        for (int down = 0; down < window.down.taps; down++)
            for (int across = 0; across < window.across.taps; across++) {
                int row = at.top + down * window.down.dilation;
                int column = at.left + across * window.across.dilation;
                int is_inside = cortex_is_tap_inside(window.down, row) && cortex_is_tap_inside(window.across, column);
                *address++ = is_inside ? at.image + cortex_pixel_offset(window, row, column) : padding;
                /* This keeps the loop from being vectorised. See `HELIUM_STATE`. */
                CORTEX_SETTLE(address);
            }
        ptrdiff_t pixel = is_backward ? pixels - 1 - done : done;
        helium_weigh_taps(addresses, count, channels, depth_bits, w, table, output, out + pixel * channels);
    }
}
