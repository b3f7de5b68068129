doc: For a model whose first output is its loss already.
engine: loss
value: output
