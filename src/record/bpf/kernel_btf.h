/* The running kernel's types, read where they lie. libbpf's reader would copy all 4 MB or more of
 * them, and go through all for each name that it is asked for. */
#pragma once

#include <bpf/btf.h>
#include <stdint.h>

#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"

struct kernel_btf;

/* NULL if there is none, or it cannot be read. */
struct kernel_btf *kernel_btf_open(const char *path);
void kernel_btf_close(struct kernel_btf *btf);

static inline void kernel_btf_cleanup(struct kernel_btf **btf)
{
	kernel_btf_close(*btf);
}

/* An id that is 0 or out of range gives void. */
const struct btf_type *kernel_btf_type(const struct kernel_btf *btf, uint32_t id);
const char *kernel_btf_string(const struct kernel_btf *btf, uint32_t offset);

/* Both give an id, or 0. */
uint32_t kernel_btf_next(const struct kernel_btf *btf, int kind, uint32_t after_id);
uint32_t kernel_btf_find(const struct kernel_btf *btf, int kind, const char *name);

/* With the members or parameters that follow it. 0 for a kind that we do not know. */
size_t kernel_btf_type_bytes(const struct btf_type *type);
