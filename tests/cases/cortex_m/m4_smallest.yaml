extends: smallest
target: cortex_m4
