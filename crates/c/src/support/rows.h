/* You supply this, which writes `count` rows of an input to `to`, row-major, and returns 0 on success. `input` is
 * that input's _NUMBER. A run asks for each row at most once, in order, and may skip those that nothing reads. */
int @model_input_rows(void *arena, int input, void *to, size_t first, size_t count);
