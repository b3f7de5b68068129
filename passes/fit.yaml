doc: >
  Splits chains of ops into pieces, and computes values again, until the arena meets the budget. Without a budget
  it goes on until nothing helps.
engine: fit
moves: [split, recompute]
measure: [inplace, schedule, lower, pack]
