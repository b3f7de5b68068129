doc: A Cortex-M3 with 64 KiB of RAM, of which the stack takes 3.
alignment: 8
memory: 61KiB
