/* A depthwise conv whose window is at most 4 by 4.

   Helium can't multiply and add lane by lane, but it can sum 16 products in one instruction. So this gathers one
   channel's whole window into a vector. It first interleaves the window's rows in the scratch, as a **strip** of 16
   channels, in which a word holds one column of one channel. A window is then 4 words, and its weights are stored in
   the same order, with zeros where it has no tap. */
#include "../window.h"
#include "vectors.h"

enum { HELIUM_STRIP_ROWS = 4, HELIUM_COLUMN_BYTES = HELIUM_STRIP_ROWS * HELIUM_BYTES };

/* Where each row of a strip is read from, or NULL if it is padding. */
typedef struct {
    const int8_t *first, *second, *third, *fourth;
} helium_strip_rows;

#if HELIUM_HAS_VECTORS
#define HELIUM_LOAD_ROW(vector, row, index) \
    ".if " index " < %c[taps]\n" \
    ".if %c[is_padded]\n cbz " row ", 2f\n .endif\n" \
    ".if %c[channels] %% 16\n vpst\n" HELIUM_ACCESS("vldrbt.8 " vector, row, "%c[channels]") \
    ".else\n" HELIUM_ACCESS("vldrb.8 " vector, row, "%c[channels]") ".endif\n" \
    "2:\n .endif\n"
#endif

/* Writes some columns of a strip. The operand has `lanes` channels left, which may be fewer than 16. */
CORTEX_INLINE void helium_interleave(cortex_window window, helium_strip_rows rows, int columns, int lanes,
                                     int32_t x_zero, int8_t *strip)
{
#if HELIUM_HAS_VECTORS
    int is_padded = window.down.is_padded;
    if (__builtin_constant_p(window.channels + window.down.taps + is_padded + x_zero)) {
        __asm__ volatile(".if %c[is_padded]\n"
                         "vmov.i8 q0, #%c[x_zero]\n vmov q1, q0\n vmov q2, q0\n"
                         ".if %c[taps] == 4\n vmov q3, q0\n .endif\n"
                         ".endif\n"
                         ".if %c[channels] %% 16\n vctp.8 %[lanes]\n .endif\n"
                         "wls lr, %[columns], 3f\n"
                         "1:\n"
                         HELIUM_LOAD_ROW("q0", "%[first]", "0") HELIUM_LOAD_ROW("q1", "%[second]", "1")
                         HELIUM_LOAD_ROW("q2", "%[third]", "2") HELIUM_LOAD_ROW("q3", "%[fourth]", "3")
                         "vst40.8 {q0, q1, q2, q3}, [%[strip]]\n"
                         "vst41.8 {q0, q1, q2, q3}, [%[strip]]\n"
                         "vst42.8 {q0, q1, q2, q3}, [%[strip]]\n"
                         "vst43.8 {q0, q1, q2, q3}, [%[strip]]!\n"
                         "le lr, 1b\n"
                         "3:"
                         : [first] "+l"(rows.first), [second] "+l"(rows.second), [third] "+l"(rows.third),
                           [fourth] "+l"(rows.fourth), [strip] "+r"(strip)
                         : [columns] "r"(columns), [lanes] "r"(lanes), [channels] "i"(window.channels),
                           [taps] "i"(window.down.taps), [is_padded] "i"(is_padded), [x_zero] "i"(x_zero & 255)
                         : "q0", "q1", "q2", "q3", "lr", HELIUM_STATE);
        return;
    }
#endif
    const int8_t *starts[HELIUM_STRIP_ROWS] = {rows.first, rows.second, rows.third, rows.fourth};
    for (int column = 0; column < columns; column++, strip += HELIUM_COLUMN_BYTES)
        for (int lane = 0; lane < helium_min(lanes, HELIUM_BYTES); lane++)
            for (int row = 0; row < window.down.taps; row++) {
                const int8_t *start = starts[row];
                strip[lane * HELIUM_STRIP_ROWS + row] = start ? start[column * window.channels + lane] : (int8_t)x_zero;
            }
}

/* Computes `lanes` channels of some pixels of a row, 4 at a time. The weights and factors of those 4 stay in registers
   while the window slides along the strip. */
CORTEX_INLINE void helium_slide(cortex_window window, const int8_t *strip, int pixels, int lanes, const int8_t *w,
                                const int32_t *table, helium_output output, int8_t *out)
{
    int step = window.across.stride * HELIUM_COLUMN_BYTES;
#if HELIUM_HAS_VECTORS
    if (HELIUM_KNOWS(output, step + pixels + window.channels)) {
        /* A gather moves its addresses before it loads, so they start one step early. */
        static const uint32_t columns[4] = {0, HELIUM_COLUMN_BYTES, 2 * HELIUM_COLUMN_BYTES, 3 * HELIUM_COLUMN_BYTES};
        CORTEX_PINNED(const uint32_t *, offsets, "r0") = columns;
        CORTEX_PINNED(int8_t *, results, "r1") = out;
        CORTEX_PINNED(uintptr_t, before, "r2") = (uintptr_t)strip - (uintptr_t)step;
        CORTEX_PINNED(const int8_t *, weights, "r3") = w;
        CORTEX_PINNED(const int32_t *, entry, "r5") = table;
        CORTEX_PINNED(int, lanes_left, "r8") = lanes;
        CORTEX_PINNED(int, rewind, "r10") = pixels * step - 16;
        CORTEX_PINNED(int32_t, zero, "r12") = output.zero;
        __asm__ volatile("vldrw.u32 q1, [r0]\n"
                         "vadd.i32 q1, q1, r2\n"
                         "1: vldrb.8 q4, [%[w]], #16\n"
                         "vldrb.8 q5, [%[w]], #16\n"
                         "vldrb.8 q6, [%[w]], #16\n"
                         "vldrb.8 q7, [%[w]], #16\n"
                         ".if %c[shifts_right]\n"
                         "vldrw.u32 q2, [%[table], #16]\n"
                         "vldrw.u32 q3, [%[table], #32]\n"
                         ".endif\n"
                         "mov lr, #%c[pixels]\n"

                         "2: ldm %[table], {r0, r2, r4, r6}\n"
                         "vldrw.u32 q0, [q1, #%c[step]]!\n vmladava.s8 r0, q0, q4\n"
                         "vldrw.u32 q0, [q1, #4]\n vmladava.s8 r2, q0, q5\n"
                         "vldrw.u32 q0, [q1, #8]\n vmladava.s8 r4, q0, q6\n"
                         "vldrw.u32 q0, [q1, #12]\n vmladava.s8 r6, q0, q7\n"
                         "vmov q0[2], q0[0], r0, r4\n"
                         "vmov q0[3], q0[1], r2, r6\n"
                         ".if %c[shifts_right]\n"
                         "vqrdmulh.s32 q0, q0, q2\n"
                         ".if %c[keeps_negatives]\n movs r0, #1\n" HELIUM_LOWER_NEGATIVES("q0", "r0") ".endif\n"
                         "vrshl.s32 q0, q0, q3\n"
                         ".else\n" HELIUM_RESCALE_BY_ANY("q0", "q2", "q3", "16") ".endif\n"
                         "vqmovnb.s32 q0, q0\n"
                         HELIUM_FINISH_HALVES("q0", "%[zero]", "q2")
                         /* A clamp has taken the multipliers' register. */
                         ".if %c[low] > -128 || %c[high] < 127\n vldrw.u32 q2, [%[table], #16]\n .endif\n"
                         HELIUM_ACCESS("vstrb.32 q0", "%[out]", "%c[channels]")
                         "le lr, 2b\n"

                         "vsub.i32 q1, q1, %[rewind]\n"
                         HELIUM_MOVE("sub", "%[out]", "%c[pixels] * %c[channels] - 4")
                         "add %[table], #48\n"
                         "subs %[lanes], #4\n"
                         "bne 1b"
                         : [out] "+&r"(results), [w] "+&r"(weights), [table] "+&r"(entry), [lanes] "+&r"(lanes_left),
                           "+&r"(offsets), "+&r"(before)
                         : [rewind] "r"(rewind), [zero] "r"(zero), [step] "i"(step),
                           [pixels] "i"(pixels), [channels] "i"(window.channels), HELIUM_OUTPUT_OPERANDS(output)
                         : "r4", "r6", "lr", "q0", "q1", "q2", "q3", "q4", "q5", "q6", "q7", HELIUM_STATE);
        return;
    }
#endif
    for (int lane = 0; lane < lanes; lane++)
        for (int pixel = 0; pixel < pixels; pixel++) {
            const int8_t *words = strip + pixel * step + lane * HELIUM_STRIP_ROWS;
            const int8_t *taps = w + lane * HELIUM_BYTES;
            int32_t sum = 0;
            for (int across = 0; across < window.across.taps; across++)
                for (int down = 0; down < window.down.taps; down++)
                    sum += words[across * HELIUM_COLUMN_BYTES + down] * taps[across * HELIUM_STRIP_ROWS + down];
            const int32_t *entry = table + lane / HELIUM_SUMS * HELIUM_ENTRY_WORDS;
            out[pixel * window.channels + lane] = (int8_t)helium_requantize(sum, entry, lane % HELIUM_SUMS, output);
        }
}

CORTEX_INLINE const int8_t *helium_strip_row(cortex_window window, cortex_position at, int down)
{
    int row = at.top + down * window.down.dilation;
    if (down >= window.down.taps || !cortex_is_tap_inside(window.down, row)) return NULL;
    return at.image + cortex_pixel_offset(window, row, at.left);
}

/* Computes some pixels of a row, from the window at `at` on. */
CORTEX_INLINE void helium_depthwise_span(cortex_window window, cortex_position at, int pixels, const int8_t *w,
                                         const int32_t *table, int32_t x_zero, helium_output output, int8_t *strip,
                                         int8_t *out)
{
    /* The columns of padding are the same for all the channels. */
    int columns = (pixels - 1) * window.across.stride + window.across.taps;
    int first = 0, end = columns;
    if (window.across.is_padded) {
        first = helium_min(helium_max(-at.left, 0), columns);
        end = helium_max(helium_min(window.across.extent - at.left, columns), first);
        helium_fill(strip, x_zero, first * HELIUM_COLUMN_BYTES);
        helium_fill(strip + end * HELIUM_COLUMN_BYTES, x_zero, (columns - end) * HELIUM_COLUMN_BYTES);
        at.left = first < end ? at.left + first : 0;
    }

    for (int block = 0; block < window.channels; block += HELIUM_BYTES, at.image += HELIUM_BYTES) {
        helium_strip_rows rows = {helium_strip_row(window, at, 0), helium_strip_row(window, at, 1),
                                  helium_strip_row(window, at, 2), helium_strip_row(window, at, 3)};
        int lanes = window.channels % HELIUM_BYTES ? helium_min(window.channels - block, HELIUM_BYTES) : HELIUM_BYTES;
        helium_interleave(window, rows, end - first, lanes, x_zero, strip + first * HELIUM_COLUMN_BYTES);
        helium_slide(window, strip, pixels, lanes, w, table, output, out + block);
        w += HELIUM_BYTES * HELIUM_BYTES;
        table += HELIUM_BYTES / HELIUM_SUMS * HELIUM_ENTRY_WORDS;
    }
}

/* The scratch holds a strip for `most_pixels`, as if their windows were 4 columns wide. */
CORTEX_INLINE void helium_depthwise_small(const int8_t *x, const int8_t *w, const int32_t *table, int8_t *out,
                                          void *scratch, const int32_t *x_shape, const int32_t *out_shape,
                                          const int32_t *taps, const int32_t *strides, const int32_t *dilations,
                                          const int32_t *pads, int most_pixels, int32_t x_zero, int32_t zero,
                                          int32_t low, int32_t high, int shifts_right, int is_backward)
{
    cortex_window window = cortex_window_of(x_shape, out_shape, taps, strides, dilations, pads, is_backward);
    helium_output output = {zero, low, high, shifts_right};
    int height = window.down.positions;
    int width = window.across.positions;
    int spans = (width + most_pixels - 1) / most_pixels;
    int span = (width + spans - 1) / spans;
    int lines = window.images * height;

    for (int count = 0; count < lines; count++) {
        int line = is_backward ? lines - 1 - count : count;
        int image = window.images == 1 ? 0 : line / height;
        for (int start = 0; start < width; start += span) {
            /* All the spans are as long, so the last may repeat some pixels. */
            int column = width % span ? helium_min(start, width - span) : start;
            cortex_position at = {x + cortex_pixel_offset(window, image * window.down.extent, 0),
                                  (line - image * height) * window.down.stride - window.down.pad,
                                  column * window.across.stride - window.across.pad};
            int8_t *results = out + ((ptrdiff_t)line * width + column) * window.channels;
            helium_depthwise_span(window, at, span, w, table, x_zero, output, (int8_t *)scratch, results);
        }
    }
}
