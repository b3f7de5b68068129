/* Pools and means. Each works on four channels at once, which lie side by side. */
#include "fixed_point.h"
#include "window.h"

/* A grid of pixels. */
typedef struct {
    const int8_t *corner;
    int rows, columns;
    ptrdiff_t row_pitch, column_pitch;
} cortex_grid;

/* How many taps along an axis lie in the image. It moves `start` to the first of them. */
CORTEX_INLINE int cortex_taps_inside(cortex_axis axis, int *start)
{
    int taps = axis.taps;
    if (!axis.is_padded) return taps;
    for (; taps > 0 && *start < 0; taps--) *start += axis.dilation;
    while (taps > 0 && *start + (taps - 1) * axis.dilation >= axis.extent) taps--;
    if (taps == 0) *start = 0;
    return taps;
}

/* The pixels under a window. */
CORTEX_INLINE cortex_grid cortex_grid_at(cortex_window window, cortex_position at)
{
    cortex_grid grid;
    grid.rows = cortex_taps_inside(window.down, &at.top);
    grid.columns = cortex_taps_inside(window.across, &at.left);
    grid.corner = at.image + cortex_pixel_offset(window, at.top, at.left);
    grid.row_pitch = cortex_pixel_offset(window, window.down.dilation, 0);
    grid.column_pitch = cortex_pixel_offset(window, 0, window.across.dilation);
    return grid;
}

/* The greatest of each of `count` channels, which is at most 4, from `first` on. */
CORTEX_INLINE void cortex_greatest(cortex_grid grid, int first, int count, int8_t *out)
{
#if CORTEX_HAS_DSP
    if (count == 4) {
        uint32_t four = 0x80808080u;
        CORTEX_UNROLL(3)
        for (int row = 0; row < grid.rows; row++) {
            CORTEX_UNROLL(3)
            for (int column = 0; column < grid.columns; column++) {
                uint32_t next = cortex_load_four(grid.corner + row * grid.row_pitch + column * grid.column_pitch + first);
                uint32_t difference;
                /* The subtraction sets a flag for each byte, by which `sel` picks. */
                __asm__("ssub8 %1, %0, %2\n\tsel %0, %0, %2" : "+r"(four), "=&r"(difference) : "r"(next) : "cc");
            }
        }
        __builtin_memcpy(out + first, &four, 4);
        return;
    }
#endif
    int32_t greatest[4] = {-128, -128, -128, -128};
    for (int row = 0; row < grid.rows; row++) {
        for (int column = 0; column < grid.columns; column++) {
            const int8_t *pixel = grid.corner + row * grid.row_pitch + column * grid.column_pitch + first;
            CORTEX_UNROLL(4)
            for (int channel = 0; channel < count; channel++)
                if (pixel[channel] > greatest[channel]) greatest[channel] = pixel[channel];
        }
    }
    CORTEX_UNROLL(4)
    for (int channel = 0; channel < count; channel++) out[first + channel] = (int8_t)greatest[channel];
}

/* The totals of `count` channels, which is at most 4, from `first` on. */
CORTEX_INLINE void cortex_totals(cortex_grid grid, int first, int count, int32_t *totals)
{
    totals[0] = totals[1] = totals[2] = totals[3] = 0;
    for (int row = 0; row < grid.rows; row++) {
        CORTEX_UNROLL(2)
        for (int column = 0; column < grid.columns; column++) {
            const int8_t *pixel = grid.corner + row * grid.row_pitch + column * grid.column_pitch + first;
            CORTEX_UNROLL(4)
            for (int channel = 0; channel < count; channel++) totals[channel] += pixel[channel];
        }
    }
}

/* Their means, with ties away from zero. Unless the grid is cut by padding, the divisor is a constant. */
CORTEX_INLINE void cortex_means(cortex_grid grid, int first, int count, int8_t *out)
{
    int32_t totals[4];
    cortex_totals(grid, first, count, totals);
    int32_t pixels = grid.rows * grid.columns;
    CORTEX_UNROLL(4)
    for (int channel = 0; channel < count; channel++) {
        int32_t total = totals[channel];
        out[first + channel] = (int8_t)(pixels == 0 ? 0 : (total < 0 ? total - pixels / 2 : total + pixels / 2) / pixels);
    }
}

CORTEX_INLINE void cortex_pool_pixel(cortex_grid grid, int channels, int is_max, int8_t *out)
{
    int whole = channels / 4 * 4;
    for (int first = 0; first < whole; first += 4) {
        if (is_max) cortex_greatest(grid, first, 4, out);
        else cortex_means(grid, first, 4, out);
    }
    if (whole == channels) return;
    if (is_max) cortex_greatest(grid, whole, channels - whole, out);
    else cortex_means(grid, whole, channels - whole, out);
}

CORTEX_INLINE void cortex_pool(const int8_t *x, int8_t *out, const int32_t *x_shape, const int32_t *out_shape,
                               const int32_t *taps, const int32_t *strides, const int32_t *dilations,
                               const int32_t *pads, int is_max, int is_backward)
{
    cortex_window window = cortex_window_of(x_shape, out_shape, taps, strides, dilations, pads, is_backward);
    int pixels = cortex_count_positions(window);
    cortex_position at = cortex_first_position(window, x);
    for (int done = 0; done < pixels; done++) {
        int8_t *results = out + (ptrdiff_t)(is_backward ? pixels - 1 - done : done) * window.channels;
        cortex_grid grid = cortex_grid_at(window, at);
        if (cortex_is_window_inside(window, at)) {
            /* They are these already, but only now does the compiler know it. */
            grid.rows = taps[0];
            grid.columns = taps[1];
            cortex_pool_pixel(grid, window.channels, is_max, results);
        } else {
            cortex_pool_pixel(grid, window.channels, is_max, results);
        }
        cortex_advance(window, x, &at);
    }
}

/* The means of `x[images, pixels, channels]` over its pixels. */
CORTEX_INLINE void cortex_mean(const int8_t *x, int8_t *out, int images, int pixels, int channels)
{
    for (ptrdiff_t image = 0; image < images; image++) {
        cortex_grid grid = {x + image * pixels * channels, 1, pixels, 0, channels};
        cortex_pool_pixel(grid, channels, 0, out + image * channels);
    }
}

/* Requantizes the totals of `count` channels, less `offset`. */
CORTEX_INLINE void cortex_scaled_totals(cortex_grid grid, int first, int count, int32_t offset, cortex_scale scale,
                                        int32_t zero, int8_t *out)
{
    cortex_output output = {zero, -128, 127, scale.is_encoded};
    int32_t totals[4];
    cortex_totals(grid, first, count, totals);
    CORTEX_UNROLL(4)
    for (int channel = 0; channel < count; channel++)
        out[first + channel] = (int8_t)cortex_requantize(totals[channel] - offset, scale.multiplier, scale.shift, output);
}

/* The sums of `x[images, pixels, channels]` over its pixels, requantized. */
CORTEX_INLINE void cortex_sum(const int8_t *x, int8_t *out, int images, int pixels, int channels, int32_t x_zero,
                              int32_t multiplier, int32_t shift, int32_t zero)
{
    cortex_scale scale = cortex_scale_of(multiplier, shift);
    int whole = channels / 4 * 4;
    for (ptrdiff_t image = 0; image < images; image++) {
        cortex_grid grid = {x + image * pixels * channels, 1, pixels, 0, channels};
        int8_t *results = out + image * channels;
        for (int first = 0; first < whole; first += 4)
            cortex_scaled_totals(grid, first, 4, x_zero * pixels, scale, zero, results);
        if (whole < channels) cortex_scaled_totals(grid, whole, channels - whole, x_zero * pixels, scale, zero, results);
    }
}
