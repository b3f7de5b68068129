/* You supply these, which copy bytes from and to remote memory, and return 0 on success.
 * Before the first run, remote memory must hold the `.remote` file, and zeros after it. */
int @model_remote_load(void *arena, void *to, uint64_t from, size_t bytes);
int @model_remote_store(void *arena, uint64_t to, const void *from, size_t bytes);
