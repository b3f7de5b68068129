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

/* The types of elements. A bool is a byte. A uint16_t holds an f16 as IEEE binary16, and a bf16 as a float's top half. */
enum { $TYPES };

$SIZES
$USAGE
int @model_run($PARAMETERS);

$DECLARATIONS#ifdef __cplusplus
}
#endif

#endif
