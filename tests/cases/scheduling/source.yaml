op: source
doc: 100 bytes from outside the arena.
inputs: [address]
results:
  - { dtype: u8, shape: "[100]" }
