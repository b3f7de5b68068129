/* Written by tuck. */
#ifndef @MODEL_H
#define @MODEL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What @model_run returns. After a failure, the outputs mean nothing. */
enum { @MODEL_OK, @MODEL_INDEX_OUT_OF_RANGE, @MODEL_HOOK_FAILED, @MODEL_SIZE_OUT_OF_RANGE, @MODEL_CACHE_FULL };

/* The types of elements. A bool is a byte, and an f16 is IEEE binary16 in a uint16_t. */
enum { $TYPES };

$SIZES
$USAGE
int @model_run($PARAMETERS);

$DECLARATIONS#ifdef __cplusplus
}
#endif

#endif
