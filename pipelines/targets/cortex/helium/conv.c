/* A conv of NHWC images. It copies the windows of two pixels into the scratch (im2col), and multiplies those patches.

   A row of a window is one run of bytes, however few the channels are. So a first layer fills its vectors as well as
   any other. */
#include "../window.h"
#include "product.h"

/* A window of more vectors is copied in a loop. */
enum { HELIUM_MOST_UNROLLED_COPIES = 40 };

/* Copies `bytes` from each of some rows of an image to as many runs of a patch. */
CORTEX_INLINE void helium_copy_rows(int8_t *to, int run, const int8_t *from, int pitch, int rows, int bytes)
{
#if HELIUM_HAS_VECTORS
    if (__builtin_constant_p(run + pitch) && run <= HELIUM_BYTES) {
        __asm__ volatile("vctp.8 %[bytes]\n"
                         "dls lr, %[rows]\n"
                         "1: vpstt\n"
                         ".if %c[pitch] <= 127\n vldrbt.8 q0, [%[from]], #%c[pitch]\n"
                         ".else\n vldrbt.8 q0, [%[from]]\n .endif\n"
                         "vstrbt.8 q0, [%[to]], #%c[run]\n"
                         ".if %c[pitch] > 127\n" HELIUM_MOVE("add", "%[from]", "%c[pitch]") ".endif\n"
                         "le lr, 1b"
                         : [to] "+&r"(to), [from] "+&r"(from)
                         : [bytes] "r"(bytes), [rows] "r"(rows), [run] "i"(run), [pitch] "i"(pitch)
                         : "q0", "lr", HELIUM_STATE);
        return;
    }
#endif
    for (int row = 0; row < rows; row++) helium_copy(to + row * run, from + row * pitch, bytes);
}

/* The taps along an axis that lie inside the image. There are none if `first` is not below `end`. */
typedef struct {
    int first, end;
} helium_tap_range;

CORTEX_INLINE helium_tap_range helium_taps_inside(cortex_axis axis, int start)
{
    helium_tap_range taps = {0, axis.taps};
    if (!axis.is_padded) return taps;
    taps.first = (helium_max(-start, 0) + axis.dilation - 1) / axis.dilation;
    taps.end = helium_min((axis.extent - start + axis.dilation - 1) / axis.dilation, axis.taps);
    return taps;
}

/* Copies any window. The padding is the zero point, which the biases allow for. */
CORTEX_INLINE void helium_gather_any(cortex_window window, cortex_position at, int32_t x_zero, int8_t *patch)
{
    int channels = window.channels;
    int run = window.across.taps * channels;
    int pitch = (int)cortex_pixel_offset(window, window.down.dilation, 0);
    if (window.down.is_padded || window.across.is_padded)
        helium_fill(patch, x_zero, window.down.taps * run);

    helium_tap_range rows = helium_taps_inside(window.down, at.top);
    helium_tap_range columns = helium_taps_inside(window.across, at.left);
    if (rows.first >= rows.end || columns.first >= columns.end) return;

    /* Columns that lie side by side are copied together. */
    int together = window.across.dilation == 1 ? columns.end - columns.first : 1;
    for (int column = columns.first; column < columns.end; column++) {
        ptrdiff_t offset = cortex_pixel_offset(window, at.top + rows.first * window.down.dilation,
                                               at.left + column * window.across.dilation);
        helium_copy_rows(patch + rows.first * run + column * channels, run, at.image + offset, pitch,
                         rows.end - rows.first, together * channels);
        if (window.across.dilation == 1) break;
    }
}

/* Copies a window that lies inside the image, in whole vectors. What a run writes past its end is overwritten by the
   next run, or is multiplied by weights of zero. */
CORTEX_INLINE void helium_gather_inside(cortex_window window, const int8_t *from, int8_t *patch)
{
    int run = window.across.taps * window.channels;
    int vectors = helium_count_vectors(run);
    int copies = vectors * window.down.taps;
    int pitch = (int)cortex_pixel_offset(window, window.down.dilation, 0);
#if HELIUM_HAS_VECTORS
    if (__builtin_constant_p(run + pitch + copies) && copies <= HELIUM_MOST_UNROLLED_COPIES) {
        int leading = (vectors - 1) * HELIUM_BYTES;
        CORTEX_UNROLL(40)
        for (int copy = 1; copy <= copies; copy++) {
            if (copy % vectors == 0 && copy < copies)
                __asm__ volatile(HELIUM_ACCESS("vldrb.8 q0", "%[from]", "%c[skip]") "vstrb.8 q0, [%[to]], #%c[last]"
                                 : [from] "+r"(from), [to] "+r"(patch)
                                 : [skip] "i"(pitch - leading), [last] "i"(run - leading)
                                 : "q0", "memory");
            else
                __asm__ volatile("vldrb.8 q0, [%[from]], #16\n vstrb.8 q0, [%[to]], #16"
                                 : [from] "+r"(from), [to] "+r"(patch) : : "q0", "memory");
        }
        return;
    }
#endif
    (void)copies;
    for (int down = 0; down < window.down.taps; down++)
        helium_copy(patch + down * run, from + down * pitch, vectors * HELIUM_BYTES);
}

/* How many windows, from this one on along its row, `helium_gather_inside` can copy. */
CORTEX_INLINE int helium_count_inside(cortex_window window, const int8_t *x, cortex_position at)
{
    if (window.across.dilation != 1 || !cortex_is_window_inside(window, at)) return 0;

    /* Near the end of the operand, a window's last vector would reach past it. */
    int last_left = window.across.extent - window.across.taps;
    int overreach = -(window.across.taps * window.channels) & (HELIUM_BYTES - 1);
    if (overreach) {
        const int8_t *end = x + cortex_pixel_offset(window, window.images * window.down.extent, 0);
        const int8_t *row_end = at.image + cortex_pixel_offset(window, at.top + cortex_span(window.down) + 1, 0);
        if (end - row_end < overreach) last_left -= (overreach + window.channels - 1) / window.channels;
        if (at.left > last_left) return 0;
    }
    return (unsigned)(window.is_backward ? at.left : last_left - at.left) / (unsigned)window.across.stride + 1;
}

/* The window of the `index`th pixel of the result. */
CORTEX_INLINE cortex_position helium_position_of(cortex_window window, const int8_t *x, unsigned index)
{
    unsigned line = index / (unsigned)window.across.positions;
    int column = (int)(index % (unsigned)window.across.positions);
    int image = window.images == 1 ? 0 : (int)(line / (unsigned)window.down.positions);
    int row = (int)line - image * window.down.positions;
    cortex_position at = {x + cortex_pixel_offset(window, image * window.down.extent, 0),
                          row * window.down.stride - window.down.pad, column * window.across.stride - window.across.pad};
    return at;
}

/* The scratch holds two patches, each in whole vectors and with one to spare. */
CORTEX_INLINE void helium_conv(const int8_t *x, const int8_t *w, const int32_t *table, int8_t *out, void *scratch,
                               const int32_t *x_shape, const int32_t *out_shape, const int32_t *taps,
                               const int32_t *strides, const int32_t *dilations, const int32_t *pads, int32_t x_zero,
                               int32_t w_zero, int32_t zero, int32_t low, int32_t high, int shifts_right,
                               int is_backward)
{
    cortex_window window = cortex_window_of(x_shape, out_shape, taps, strides, dilations, pads, is_backward);
    int terms = taps[0] * taps[1] * window.channels;
    helium_filters layer = {w, table, terms, out_shape[3], 1, w_zero, {zero, low, high, shifts_right}};
    int patch_bytes = (helium_count_vectors(terms) + 1) * HELIUM_BYTES;
    int8_t *patches = (int8_t *)scratch;

    int pixels = cortex_count_positions(window);
    int direction = is_backward ? -1 : 1;
    ptrdiff_t step = direction * cortex_pixel_offset(window, 0, window.across.stride);

    /* Most windows follow another one inside the image. For those, this only counts down and moves an offset. */
    int inside = 0;
    ptrdiff_t offset = 0;
    for (int done = 0; done < pixels; done += 2) {
        int first = is_backward ? pixels - 1 - done : done;
        if (inside >= 2) {
            helium_gather_inside(window, x + offset, patches);
            helium_gather_inside(window, x + offset + step, patches + patch_bytes);
            inside -= 2;
            offset += 2 * step;
        } else {
            int count = pixels % 2 && done == pixels - 1 ? 1 : 2;
            CORTEX_UNROLL(1)
            for (int slot = 0; slot < count; slot++) {
                if (inside == 0) {
                    cortex_position at = helium_position_of(window, x, (unsigned)(first + direction * slot));
                    inside = helium_count_inside(window, x, at);
                    if (inside == 0) {
                        helium_gather_any(window, at, x_zero, patches + slot * patch_bytes);
                        continue;
                    }
                    offset = at.image - x + cortex_pixel_offset(window, at.top, at.left);
                }
                helium_gather_inside(window, x + offset, patches + slot * patch_bytes);
                inside--;
                offset += step;
            }
            if (count == 1) break;
        }
        if (is_backward) helium_multiply_two(patches + patch_bytes, patches, layer, out + (first - 1) * layer.filters);
        else helium_multiply_two(patches, patches + patch_bytes, layer, out + first * layer.filters);
    }
    if (pixels % 2) helium_multiply_one(patches, layer, out + (is_backward ? 0 : pixels - 1) * layer.filters);
}
