doc: Keeps only the outputs that `outputs` names, and drops the work and the memory that only the others need.
engine: select
