doc: The default pipeline, with inputs that survive the run.
extends: default
keep: true
