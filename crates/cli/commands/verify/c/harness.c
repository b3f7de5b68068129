/* Runs an emitted model for `tuck verify --c`, which is at the other end of the standard streams.
 *
 * It is sent every memory first. At each probe it sends the memories that a run can change, and gets
 * the arenas back. `sizes.h` has the sizes, and a line for each hook of an op. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "model.h"

static void probe(void);

#define HOOK(op) \
    int model_op_##op(void *arena, const model_call *call) { (void)arena; (void)call; probe(); return 0; }
#include "sizes.h"

/* The arenas come first. */
enum { WEIGHTS = ARENAS, REMOTE, BLOCKS };
static void *blocks[BLOCKS];
static FILE *to_tuck;

static void receive(int count)
{
    for (int i = 0; i < count; i++)
        if (fread(blocks[i], 1, sizes[i], stdin) != sizes[i]) exit(1);
}

static void report(int event)
{
    fputc(event, to_tuck);
    for (int i = 0; i < ARENAS + WRITES_WEIGHTS; i++) fwrite(blocks[i], 1, sizes[i], to_tuck);
    fflush(to_tuck);
}

static void probe(void)
{
    report('P');
    receive(ARENAS);
}

void model_probe(void *arena)
{
    (void)arena;
    probe();
}

#ifdef MODEL_REMOTE_BYTES
int model_remote_load(void *arena, void *to, uint64_t from, size_t bytes)
{
    (void)arena;
    memcpy(to, (char *)blocks[REMOTE] + from, bytes);
    return 0;
}

int model_remote_store(void *arena, uint64_t to, const void *from, size_t bytes)
{
    (void)arena;
    memcpy((char *)blocks[REMOTE] + to, from, bytes);
    return 0;
}
#endif

#ifdef ROW_INPUTS
/* Each lies after the program's own part of remote memory. A plane is one index of the axes before the rows. */
static const struct row_input {
    size_t start, planes, rows, row_bytes;
} row_inputs[] = {ROW_INPUTS};

int model_input_rows(void *arena, int input, void *to, size_t first, size_t count)
{
    const struct row_input *given = &row_inputs[input];
    const char *from = (char *)blocks[REMOTE] + given->start;
    size_t bytes = count * given->row_bytes;
    (void)arena;
    for (size_t plane = 0; plane < given->planes; plane++)
        memcpy((char *)to + plane * bytes, from + (plane * given->rows + first) * given->row_bytes, bytes);
    return 0;
}
#endif

int main(void)
{
    /* Whatever a kernel prints goes to the terminal, and not among the memories. */
    to_tuck = fdopen(dup(STDOUT_FILENO), "wb");
    if (!to_tuck || dup2(STDERR_FILENO, STDOUT_FILENO) < 0) return 1;

    for (int i = 0; i < BLOCKS; i++)
        if (posix_memalign(&blocks[i], ALIGNMENT, sizes[i] + 1)) return 1;
    receive(BLOCKS);
#if ARENAS > 1
    int status = model_run(blocks, blocks[WEIGHTS] AND_SIZES);
#else
    int status = model_run(blocks[0], blocks[WEIGHTS] AND_SIZES);
#endif
    report(status == MODEL_OK ? 'E' : 'F');
    return 0;
}
