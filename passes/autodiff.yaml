doc: Adds an output `grad.NAME` for each float weight, which is the gradient of the sum of the first output.
engine: autodiff
