/* A plugin for QEMU that counts the instructions of a program with one thread.
 *
 * The program asks for the count by calling sched_yield. The count so far is then written to the
 * file that TUCK_INSTRUCTIONS names, where the program reads it.
 *
 * Debian has no header for plugins, so the few calls are declared here. */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define AARCH64_SCHED_YIELD 124
#define READS_NO_REGISTERS 0

struct block;

size_t qemu_plugin_tb_n_insns(const struct block *);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, struct block *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t, void (*)(uint64_t, unsigned, int64_t, int64_t));

/* The build sets this to the version of the interface that the installed QEMU has. */
int qemu_plugin_version = INTERFACE;

static const char *path;
static uint64_t count;

static void on_run(unsigned cpu, void *length) {
    count += (uintptr_t)length;
}

static void on_translation(uint64_t plugin, struct block *block) {
    void *length = (void *)qemu_plugin_tb_n_insns(block);
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_run, READS_NO_REGISTERS, length);
}

static void on_syscall(uint64_t plugin, unsigned cpu, int64_t number, int64_t result) {
    if (number != AARCH64_SCHED_YIELD) return;
    FILE *file = fopen(path, "w");
    if (!file || fprintf(file, "%" PRIu64, count) < 0 || fclose(file)) {
        perror(path);
        exit(1);
    }
}

int qemu_plugin_install(uint64_t plugin, const void *info, int argc, char **argv) {
    path = getenv("TUCK_INSTRUCTIONS");
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
    qemu_plugin_register_vcpu_syscall_ret_cb(plugin, on_syscall);
    return path == NULL;
}
