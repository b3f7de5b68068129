extends: default
target: microcontroller
