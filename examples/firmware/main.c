/* Pans a made-up camera over a pattern, and asks the model which way the picture has moved. */
#include <stdint.h>

#include "board.h"
#include "motion.h"

/* It holds all that the model needs: its state, a few rows of the frame, and its scores. */
static unsigned char arena[MOTION_ARENA_BYTES] __attribute__((aligned(64)));

static const struct {
    const char *name;
    int down, right;
} motions[MOTION_OUTPUT_SCORES_ELEMENTS] = {{"still", 0, 0}, {"left", 0, -4}, {"right", 0, 4}, {"up", -4, 0}, {"down", 4, 0}};

/* The point of the pattern at the frame's top left corner. */
static int top = 100, left = 100;

/* A pattern of squares, of 4 pixels a side. */
static int brightness(int row, int column)
{
    uint32_t square = (uint32_t)(row / 4 * 1000 + column / 4);
    return (int)(square * square * 2654435761u >> 24);
}

/* The model asks for each row once, from the top, which is how a camera's sensor gives them. */
int motion_input_rows(void *in_arena, int input, void *to, size_t first, size_t count)
{
    int8_t *pixel = to;
    (void)in_arena;
    (void)input;
    for (int row = (int)first; row < (int)(first + count); row++)
        for (int column = 0; column < MOTION_INPUT_FRAME_ROW_BYTES; column++)
            *pixel++ = (int8_t)(brightness(top + row, left + column) + MOTION_INPUT_FRAME_ZERO_POINT);
    return 0;
}

static void print_best(const int8_t *scores)
{
    int best = 0;
    for (int motion = 1; motion < MOTION_OUTPUT_SCORES_ELEMENTS; motion++)
        if (scores[motion] > scores[best]) best = motion;

    /* The scores count in 256ths, from their zero point. */
    int percent = (scores[best] - MOTION_OUTPUT_SCORES_ZERO_POINT) * 100 / 256;
    char text[] = {' ', (char)('0' + percent / 10), (char)('0' + percent % 10), '%', '\n', 0};
    print(motions[best].name);
    print(text);
}

int main(void)
{
    /* The first frame only gives the model something to compare with. */
    motion_reset(arena);
    if (motion_run(arena, motion_weights) != MOTION_OK) return 1;

    for (int motion = 0; motion < MOTION_OUTPUT_SCORES_ELEMENTS; motion++) {
        top -= motions[motion].down;
        left -= motions[motion].right;
        if (motion_run(arena, motion_weights) != MOTION_OK) return 1;
        print_best((const int8_t *)(arena + MOTION_OUTPUT_SCORES_OFFSET));
    }
    return 0;
}
