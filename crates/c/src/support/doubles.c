#if DBL_MANT_DIG < 53
#error "this model computes or sums in double: turn on the compiler's option for 8-byte doubles"
#endif
typedef char this_model_needs_the_compiler_option_for_8_byte_doubles[sizeof(f64) >= 8 ? 1 : -1];
