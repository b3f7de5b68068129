doc: The default passes, for a simulated machine of many tiles.
extends: default
target: tiles64
