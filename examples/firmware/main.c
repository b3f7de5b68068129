/* Draws rising stripes straight into the arena, and asks the model which way they run. */
#include "board.h"
#include "model.h"

static unsigned char arena[MODEL_ARENA_BYTES] __attribute__((aligned(64)));

int main(void)
{
    static const char *const directions[] = {"horizontal", "vertical", "rising", "falling"};
    static const int shape[] = MODEL_INPUT_PICTURE_SHAPE;
    float *picture = (void *)(arena + MODEL_INPUT_PICTURE_OFFSET);
    const float *scores = (void *)(arena + MODEL_OUTPUT_SCORES_OFFSET);

    for (int row = 0; row < shape[2]; row++)
        for (int column = 0; column < shape[3]; column++) *picture++ = (row + column) % 4 == 0;
    if (model_run(arena, model_weights) != MODEL_OK) return 1;

    for (int direction = 0; direction < MODEL_OUTPUT_SCORES_ELEMENTS; direction++) {
        char score[] = " 0.0000\n";
        int rest = (int)(scores[direction] * 10000 + 0.5f);
        for (int at = 6; at > 0; at -= at == 3 ? 2 : 1, rest /= 10) score[at] = (char)('0' + rest % 10);
        print(directions[direction]);
        print(score);
    }
    return 0;
}
