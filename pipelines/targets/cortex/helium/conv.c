/* A conv of NHWC images. It copies the windows of two pixels into the scratch (im2col), and multiplies those patches.

   A row of a window is one run of bytes, however few the channels are. So a first layer fills its vectors as well as
   any other. */
#include "../window.h"
#include "product.h"

/* A window of more vectors is copied in a loop. */
enum { HELIUM_MOST_UNROLLED_COPIES = 40 };

/* Copies any window. The padding is the zero point, which the biases allow for. */
CORTEX_INLINE void helium_gather_any(cortex_window window, cortex_position at, int32_t x_zero, int8_t *patch)
{
    int channels = window.channels;
    int run = window.across.taps * channels;
    if (cortex_is_padded(window.down) || cortex_is_padded(window.across))
        helium_fill(patch, x_zero, window.down.taps * run);

    int first = helium_max(-at.left, 0);
    int end = helium_min(window.across.extent - at.left, window.across.taps);
    for (int down = 0; down < window.down.taps; down++, patch += run) {
        int row = at.top + down * window.down.dilation;
        if (!cortex_is_tap_inside(window.down, row)) continue;
        if (window.across.dilation == 1) {
            if (first >= end) return;
            const int8_t *from = at.image + cortex_pixel_offset(window, row, at.left + first);
            helium_copy(patch + first * channels, from, (end - first) * channels);
            continue;
        }
        for (int across = 0; across < window.across.taps; across++) {
            int column = at.left + across * window.across.dilation;
            if (!cortex_is_tap_inside(window.across, column)) continue;
            helium_copy(patch + across * channels, at.image + cortex_pixel_offset(window, row, column), channels);
        }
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
                               int32_t zero, int32_t low, int32_t high, int shifts_right, int is_backward)
{
    cortex_window window = cortex_window_of(x_shape, out_shape, taps, strides, dilations, pads, is_backward);
    int terms = taps[0] * taps[1] * window.channels;
    helium_filters layer = {w, table, terms, out_shape[3], {zero, low, high, shifts_right}};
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
