doc: Orders the steps with nothing in place, and packs to the byte, so that the arena is the peak.
parameters:
  early: {} # Schedule priorities by value.
ops: [./source.yaml]
passes:
  - schedule: { priorities: $early }
  - lower
  - pack: { align: 1 }
