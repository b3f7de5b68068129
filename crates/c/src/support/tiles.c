/* Convolutions and matrix products take about 19 KiB of stack with tiles of 64, and 2 KiB with the slower 16. */
#ifndef @MODEL_TILE
#define @MODEL_TILE 64
#endif
#if @MODEL_TILE < 16 || @MODEL_TILE % 16
#error "@MODEL_TILE must be a multiple of 16"
#endif
#define TILE @MODEL_TILE
#define COLUMNS(type) (2 * TILE / (idx)sizeof(type))
