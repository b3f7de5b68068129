/* The only RAM is the arena, and 3 KiB for the stack and the C library's errno. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 256K
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = ARENA_BYTES + 3K
}
ASSERT(LENGTH(RAM) <= 64K, "the arena doesn't fit the chip's RAM: plan it with a smaller budget")

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    /* The stack comes first, so that outgrowing it faults and spoils nothing. */
    .stack (NOLOAD) : { . += 3K - 256; stack_top = .; } > RAM
    .data : { data_start = .; *(.data*) data_end = .; } > RAM AT > FLASH
    data_source = LOADADDR(.data);
    .bss (NOLOAD) : { bss_start = .; *(.bss*) bss_end = .; } > RAM
}
