extends: default
target: cortex_m4
