/* Starting up, and talking to the debugger by semihosting. */
#include <stdint.h>
#include <string.h>

#include "board.h"

enum { WRITE_STRING = 0x04, EXIT = 0x18, EXITED = 0x20026, FAILED = 0x20023 };

extern char stack_top[], data_start[], data_end[], data_source[], bss_start[], bss_end[];
int main(void);

static void ask_debugger(int operation, uintptr_t argument)
{
    register int r0 __asm__("r0") = operation;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void print(const char *text) { ask_debugger(WRITE_STRING, (uintptr_t)text); }

static void fault(void) { ask_debugger(EXIT, FAILED); }

static void reset(void)
{
    memcpy(data_start, data_source, (size_t)(data_end - data_start));
    memset(bss_start, 0, (size_t)(bss_end - bss_start));
    ask_debugger(EXIT, main() == 0 ? EXITED : FAILED);
}

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
