// A plugin for qemu-user that logs the instructions, reads and writes of a program with one thread.

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

// Version 1 of QEMU's interface for plugins, whose header Debian does not package.
typedef uint64_t Plugin;
typedef struct Block Block;
typedef struct Instruction Instruction;
typedef void OnAccess(unsigned processor, uint32_t access, uint64_t address, void *data);
enum { INLINE_ADD = 0, NO_REGISTERS = 0, READS_AND_WRITES = 3 };
void qemu_plugin_register_vcpu_tb_trans_cb(Plugin, void (*)(Plugin, Block *));
void qemu_plugin_register_vcpu_tb_exec_inline(Block *, int operation, void *counter, uint64_t);
void qemu_plugin_register_vcpu_mem_cb(Instruction *, OnAccess *, int flags, int kinds, void *data);
void qemu_plugin_register_atexit_cb(Plugin, void (*)(Plugin, void *), void *data);
size_t qemu_plugin_tb_n_insns(const Block *);
Instruction *qemu_plugin_tb_get_insn(const Block *, size_t index);
bool qemu_plugin_mem_is_store(uint32_t access);
void qemu_plugin_outs(const char *);

int qemu_plugin_version = 1;

static uint64_t instructions, reads, writes;

static void count_access(unsigned processor, uint32_t access, uint64_t address, void *data) {
  bool is_write = qemu_plugin_mem_is_store(access);
  reads += !is_write;
  writes += is_write;
}

static void instrument(Plugin plugin, Block *block) {
  size_t length = qemu_plugin_tb_n_insns(block);
  qemu_plugin_register_vcpu_tb_exec_inline(block, INLINE_ADD, &instructions, length);
  for (size_t i = 0; i < length; i++)
    qemu_plugin_register_vcpu_mem_cb(qemu_plugin_tb_get_insn(block, i), count_access, NO_REGISTERS,
                                     READS_AND_WRITES, NULL);
}

static void report(Plugin plugin, void *data) {
  char line[128];
  snprintf(line, sizeof line,
           "{\"instructions\": %" PRIu64 ", \"reads\": %" PRIu64 ", \"writes\": %" PRIu64 "}\n",
           instructions, reads, writes);
  qemu_plugin_outs(line);
}

int qemu_plugin_install(Plugin plugin, const void *info, int argc, char **argv) {
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, instrument);
  qemu_plugin_register_atexit_cb(plugin, report, NULL);
  return 0;
}
