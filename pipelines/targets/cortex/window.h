/* A window that slides over NHWC images, as in a conv or a pool. */
#ifndef CORTEX_WINDOW_H
#define CORTEX_WINDOW_H

#include "core.h"

/* How the window moves along the rows, or along the columns. */
typedef struct {
    int extent;     /* Of the operand. */
    int positions;  /* The extent of the result. */
    int taps, stride, dilation;
    int pad;        /* Before the operand. */
    int is_padded;  /* Whether some tap of some position lies in the padding. */
} cortex_axis;

typedef struct {
    int images;
    cortex_axis down, across;
    int channels;   /* Of the operand. */
    /* Whether the last position comes first, as it must if the result overlaps the end of the operand. */
    int is_backward;
} cortex_window;

/* One position of the window. */
typedef struct {
    const int8_t *image;
    int top, left;  /* Of its first tap, which may lie in the padding. */
} cortex_position;

CORTEX_INLINE cortex_axis cortex_axis_of(int extent, int positions, int taps, int stride, int dilation, int pad)
{
    int last_tap = (positions - 1) * stride - pad + (taps - 1) * dilation;
    cortex_axis axis = {extent, positions, taps, stride, dilation, pad, pad > 0 || last_tap >= extent};
    return axis;
}

CORTEX_INLINE cortex_window cortex_window_of(const int32_t *x_shape, const int32_t *out_shape, const int32_t *taps,
                                             const int32_t *strides, const int32_t *dilations, const int32_t *pads,
                                             int is_backward)
{
    cortex_window window = {
        x_shape[0],
        cortex_axis_of(x_shape[1], out_shape[1], taps[0], strides[0], dilations[0], pads[0]),
        cortex_axis_of(x_shape[2], out_shape[2], taps[1], strides[1], dilations[1], pads[1]),
        x_shape[3],
        is_backward,
    };
    return window;
}

/* The same, from the constants that all the pieces of a layer share, and the three sizes in which they differ. */
CORTEX_INLINE cortex_window cortex_window_of_rows(const int32_t *geometry, int rows, int out_rows, int pad_above,
                                                  int is_backward)
{
    enum { IMAGES, COLUMNS, CHANNELS, OUT_COLUMNS, PAD_LEFT, TAPS, STRIDES = TAPS + 2, DILATIONS = STRIDES + 2 };
    const int32_t *taps = geometry + TAPS, *strides = geometry + STRIDES, *dilations = geometry + DILATIONS;
    cortex_window window = {
        geometry[IMAGES],
        cortex_axis_of(rows, out_rows, taps[0], strides[0], dilations[0], pad_above),
        cortex_axis_of(geometry[COLUMNS], geometry[OUT_COLUMNS], taps[1], strides[1], dilations[1], geometry[PAD_LEFT]),
        geometry[CHANNELS],
        is_backward,
    };
    return window;
}

CORTEX_INLINE int cortex_count_positions(cortex_window window)
{
    return window.images * window.down.positions * window.across.positions;
}

CORTEX_INLINE int cortex_last_start(cortex_axis axis)
{
    return (axis.positions - 1) * axis.stride - axis.pad;
}

/* How far the last tap is from the first. */
CORTEX_INLINE int cortex_span(cortex_axis axis)
{
    return (axis.taps - 1) * axis.dilation;
}

CORTEX_INLINE int cortex_is_tap_inside(cortex_axis axis, int index)
{
    return !axis.is_padded || (unsigned)index < (unsigned)axis.extent;
}

CORTEX_INLINE int cortex_are_taps_inside(cortex_axis axis, int start)
{
    int starts_inside = axis.extent - cortex_span(axis);
    return !axis.is_padded || (starts_inside > 0 && (unsigned)start < (unsigned)starts_inside);
}

CORTEX_INLINE int cortex_is_window_inside(cortex_window window, cortex_position at)
{
    return cortex_are_taps_inside(window.down, at.top) && cortex_are_taps_inside(window.across, at.left);
}

/* How many bytes a pixel lies after the first of its image. */
CORTEX_INLINE ptrdiff_t cortex_pixel_offset(cortex_window window, int row, int column)
{
    return ((ptrdiff_t)row * window.across.extent + column) * window.channels;
}

CORTEX_INLINE cortex_position cortex_first_position(cortex_window window, const int8_t *x)
{
    cortex_position at = {x, -window.down.pad, -window.across.pad};
    if (window.is_backward) {
        at.image += cortex_pixel_offset(window, (window.images - 1) * window.down.extent, 0);
        at.top = cortex_last_start(window.down);
        at.left = cortex_last_start(window.across);
    }
    return at;
}

/* Moves one step along an axis. From its end, it goes to the other end and gives 0. */
CORTEX_INLINE int cortex_step(cortex_axis axis, int is_backward, int *start)
{
    int first = is_backward ? cortex_last_start(axis) : -axis.pad;
    int last = is_backward ? -axis.pad : cortex_last_start(axis);
    if (axis.positions == 1 || *start == last) {
        *start = first;
        return 0;
    }
    *start += is_backward ? -axis.stride : axis.stride;
    return 1;
}

CORTEX_INLINE void cortex_advance(cortex_window window, const int8_t *x, cortex_position *at)
{
    if (cortex_step(window.across, window.is_backward, &at->left)) return;
    if (cortex_step(window.down, window.is_backward, &at->top) || window.images == 1) return;
    ptrdiff_t image_bytes = cortex_pixel_offset(window, window.down.extent, 0);
    if (!window.is_backward) at->image += image_bytes;
    else if (at->image != x) at->image -= image_bytes;
}

#endif
