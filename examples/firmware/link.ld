/* The chip has 64 KiB of RAM. This allows only 8, which is less than one frame of the camera. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 256K
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 8K
}

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
    .weights : { *(.weights) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    /* The stack comes first, so that outgrowing it faults and spoils nothing. */
    .stack (NOLOAD) : { . += 1K; stack_top = .; } > RAM
    .data : { data_start = .; *(.data*) data_end = .; } > RAM AT > FLASH
    data_source = LOADADDR(.data);
    .bss (NOLOAD) : { bss_start = .; *(.bss*) bss_end = .; } > RAM
}
