/* You supply these. The first gives the number of the replica that runs in this arena.
 * The second sends bytes to one replica while it receives as many from another, as MPI_Sendrecv does, and returns 0
 * on success. */
int @model_replica(void *arena);
int @model_shift(void *arena, int to, const void *outgoing, int from, void *incoming, size_t bytes);
