/* Runs an emitted model once, with a thread for each replica.
 * Replica R's memories are the files `R.arena`, `R.weights` and `R.remote`, which it reads and then writes back.
 * The arguments are `reset` or `continue`, and then the size of each dimension. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "arenas.h"
#include "model.h"

#ifndef MODEL_REPLICAS
#define MODEL_REPLICAS 1
#endif
#ifndef MODEL_REMOTE_BYTES
#define MODEL_REMOTE_BYTES 0
#endif
#ifdef MODEL_SIZES
static size_t dimensions[MODEL_SIZES];
#define AND_SIZES , dimensions
#else
#define AND_SIZES
#endif

static int resets, status;
enum { ARENA, WEIGHTS, REMOTE, MEMORIES, GUARD = 4096 };
static const char *const names[] = {"arena", "weights", "remote"};
static const size_t sizes[] = {ARENA_FILE_BYTES, MODEL_WEIGHT_BYTES, MODEL_REMOTE_BYTES};
static unsigned char *memories[MODEL_REPLICAS][MEMORIES];
static int pipes[MODEL_REPLICAS][MODEL_REPLICAS][2];

int model_replica(void *arena)
{
    int replica = 0;
    while (MODEL_REPLICAS > 1 && memories[replica][ARENA] != arena) replica++;
    return replica;
}

int model_shift(void *arena, int to, const void *outgoing, int from, void *incoming, size_t bytes)
{
    int own = model_replica(arena);
    return write(pipes[own][to][1], outgoing, bytes) != (ssize_t)bytes || read(pipes[from][own][0], incoming, bytes) != (ssize_t)bytes;
}

int model_remote_load(void *arena, void *to, uint64_t from, size_t bytes)
{
    return from + bytes > sizes[REMOTE] || !memcpy(to, memories[model_replica(arena)][REMOTE] + from, bytes);
}

int model_remote_store(void *arena, uint64_t to, const void *from, size_t bytes)
{
    return to + bytes > sizes[REMOTE] || !memcpy(memories[model_replica(arena)][REMOTE] + to, from, bytes);
}

static FILE *open_memory(int replica, int memory, const char *mode)
{
    char path[32];
    sprintf(path, "%d.%s", replica, names[memory]);
    return fopen(path, mode);
}

static void *run(void *own)
{
    unsigned char **memory = own;
#ifdef MODEL_MEMORIES
    static const size_t starts[] = {ARENA_STARTS};
    void *arenas[MODEL_MEMORIES];
    for (int index = 0; index < MODEL_MEMORIES; index++) arenas[index] = memory[ARENA] + starts[index];
    if (resets) model_reset(arenas);
    int code = model_run(arenas, memory[WEIGHTS] AND_SIZES);
    for (int index = 1; index <= MODEL_MEMORIES; index++)
        for (int at = 1; at <= 64; at++)
            if (memory[ARENA][starts[index] - at] != 0xff) abort();
#else
    if (resets) model_reset(memory[ARENA]);
    int code = model_run(memory[ARENA], memory[WEIGHTS] AND_SIZES);
#endif
    /* Other replicas may be waiting for this one. */
    if (code != MODEL_OK && MODEL_REPLICAS > 1) exit(code);
    if (code != MODEL_OK) status = code;
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t threads[MODEL_REPLICAS];
    resets = count > 1 && strcmp(arguments[1], "reset") == 0;
#ifdef MODEL_SIZES
    for (int index = 0; index < MODEL_SIZES; index++) dimensions[index] = strtoul(arguments[2 + index], NULL, 10);
#endif
    for (int replica = 0; replica < MODEL_REPLICAS; replica++) {
        for (int other = 0; other < MODEL_REPLICAS; other++)
            if (pipe(pipes[replica][other])) abort();
        for (int memory = 0; memory < MEMORIES; memory++) {
            void *block;
            if (posix_memalign(&block, 64, sizes[memory] + 2 * GUARD)) abort();
            memories[replica][memory] = (unsigned char *)memset(block, 0xff, sizes[memory] + 2 * GUARD) + GUARD;
            memset(memories[replica][memory], 0, sizes[memory]);
            if (fread(memories[replica][memory], 1, sizes[memory], open_memory(replica, memory, "rb")) < sizes[memory] && memory != REMOTE) abort();
        }
    }
    for (int replica = 0; replica < MODEL_REPLICAS; replica++) pthread_create(&threads[replica], NULL, run, memories[replica]);
    for (int replica = 0; replica < MODEL_REPLICAS; replica++) {
        pthread_join(threads[replica], NULL);
        for (int memory = 0; memory < MEMORIES; memory++) {
            unsigned char *bytes = memories[replica][memory];
            for (int at = 0; at < GUARD; at++)
                if (bytes[-1 - at] != 0xff || bytes[sizes[memory] + at] != 0xff) abort();
            fwrite(bytes, 1, sizes[memory], open_memory(replica, memory, "wb"));
        }
    }
    return status;
}
