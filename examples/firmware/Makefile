# From an ONNX file to firmware for the LM3S6965, a Cortex-M3 with 64 KiB of RAM. `make run` runs it in QEMU.

TUCK ?= tuck
PLAN ?= --target lm3s6965.yaml --pipeline smallest --budget 24KiB
BUILD ?= build

CC = arm-none-eabi-gcc
CFLAGS = -mcpu=cortex-m3 -mthumb -std=c99 -O2 -Wall -Wextra -Werror -DMODEL_TILE=16 -I$(BUILD)
ARENA_BYTES = $(shell sed -n 's/.*define MODEL_ARENA_BYTES //p' $(BUILD)/model.h)

$(BUILD)/firmware.elf: main.c board.c board.h link.ld $(BUILD)/model.c
	$(CC) $(CFLAGS) main.c board.c $(BUILD)/model.c $(BUILD)/model.weights.c -o $@ -lm \
	    -nostartfiles --specs=nano.specs -Wl,--defsym=ARENA_BYTES=$(ARENA_BYTES),--print-memory-usage -T link.ld

$(BUILD)/model.c: stripes.onnx lm3s6965.yaml
	$(TUCK) compile $< $(PLAN) --emit c --const-weights -o $(BUILD)

.PHONY: run
run: $(BUILD)/firmware.elf
	qemu-system-arm -machine lm3s6965evb -kernel $< -display none -serial none -monitor none -nic none \
	    -chardev stdio,id=console -semihosting-config enable=on,chardev=console
