doc: A processor with one flat memory.
alignment: 64 # A cache line, and the widest vector.
vectors: true
