/* Written by tuck. */
#ifndef @MODEL_H
#define @MODEL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What @model_run returns. After a failure, the outputs mean nothing. */
enum { @MODEL_OK, @MODEL_INDEX_OUT_OF_RANGE, @MODEL_HOOK_FAILED };

/* The types of elements. A bool is a byte, and an f16 is IEEE binary16 in a uint16_t. */
enum { $TYPES };

$SIZES
/* Runs the model. Both arguments are aligned to 64 bytes.
 *
 * Put each input in the arena at its offset, row-major, before every run, since a run may reuse its bytes.
 * Read the outputs before you fill the inputs again. Runs in different arenas may go on at once. */
int @model_run(void *arena, $WEIGHTSweights);

$DECLARATIONS#ifdef __cplusplus
}
#endif

#endif
