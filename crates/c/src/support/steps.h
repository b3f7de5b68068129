/* You supply this, which is called after each step with the name of the value that the step computed, or computed a
 * piece of. It returns 0 to let the run go on. */
int @model_after_step(void *arena, const char *name);
