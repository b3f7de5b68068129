doc: Leaves each replica a shard of every large weight and of its optimiser state, and gathers the whole for each use.
engine: shard
