#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "this model makes or tests for infinities and NaN: compile it with -fno-finite-math-only"
#endif
