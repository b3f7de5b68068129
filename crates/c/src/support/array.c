/* Written by tuck. */
#include "@model.h"

#ifndef @MODEL_CONST_WEIGHTS
#error "these weights are from an earlier compile: emit the C again with --const-weights"
#endif

#if defined(__GNUC__)
__attribute__((aligned($ALIGNMENT)))
#elif defined(_MSC_VER)
__declspec(align($ALIGNMENT))
#else
_Alignas($ALIGNMENT)
#endif
const unsigned char @model_weights[] = {
