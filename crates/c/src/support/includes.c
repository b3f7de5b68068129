/* Written by tuck. */
#include "@model.h"

#include <float.h>
#include <math.h>

