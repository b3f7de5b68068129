doc: >
  Makes one function of each stretch of the schedule that repeats, which saves code and costs the copies of its calls.
engine: outline
replan: [inplace, schedule]
