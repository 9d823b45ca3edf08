/* The kernel's functions, asked for one at a time. An answer takes microseconds, whereas the
 * listing of all takes the kernel longer than the rest of a short recording. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define KERNEL_PATH "[kernel.kallsyms]"

/* The strings are borrowed. */
struct kernel_function {
	const char *name;
	const char *owner; /* KERNEL_PATH, "[ext4]", "[bpf]" */
	uint64_t base;     /* where the owner's code starts */
};

struct kernel_resolver {
	/* As printk's %pS: "name+0x1f/0x80 [module]". NULL on failure. Lasts until the next call.
	 */
	const char *(*describe)(void *context, uint64_t address);
	/* 0 if there is no such symbol, or if addresses are hidden from us. */
	uint64_t (*find)(void *context, const char *name);
	void (*destroy)(void *context);
	void *context;
};

struct kernel_lookup;

/* Takes the resolver over. NULL if it tells no addresses. The folder, with "modules", is borrowed.
 */
struct kernel_lookup *kernel_lookup_create(const struct kernel_resolver *resolver,
					   const char *folder);
void kernel_lookup_destroy(struct kernel_lookup *lookup);

/* The strings last until the next call. */
bool kernel_lookup_locate(struct kernel_lookup *lookup, uint64_t address,
			  struct kernel_function *function);
uint64_t kernel_lookup_find(struct kernel_lookup *lookup, const char *name);
