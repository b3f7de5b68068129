doc: Plans a graph, and makes functions of its repeats.
passes: [inplace, schedule, outline, lower, pack: { align: 4 }]
