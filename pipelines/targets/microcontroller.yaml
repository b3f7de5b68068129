doc: A 32-bit microcontroller, with a small fast memory beside a larger slow one.
alignment: 8
memory: 512KiB # On-chip SRAM, which holds the arena.
remote_memory: 32MiB # External flash or PSRAM, which `offload` reaches by transfers.
narrow_integers: true
