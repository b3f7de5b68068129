/* Written by tuck. */
#include "@model.h"

#ifndef @MODEL_CONST_WEIGHTS
#error "these weights are from an earlier compile: emit the C again with --const-weights"
#endif

/* To put the weights in a section of your linker script's, define @MODEL_WEIGHTS_SECTION as its name, in quotes. */
#ifdef @MODEL_WEIGHTS_SECTION
__attribute__((section(@MODEL_WEIGHTS_SECTION)))
#endif
#if defined(__GNUC__)
__attribute__((aligned($ALIGNMENT)))
#elif defined(_MSC_VER)
__declspec(align($ALIGNMENT))
#else
_Alignas($ALIGNMENT)
#endif
const unsigned char @model_weights[] = {
