doc: Plans memory for the graph just as it is written.
passes: [inplace, schedule, lower, pack]
