/* Names of kernel code, with modules and BPF programs. */
#pragma once

#include "stacks/symbols/kernel_lookup.h"
#include "stacks/symbols/location.h"

struct kernel_symbols;

/* Takes the resolver over. Without one, or with addresses hidden, every frame is unnamed. `folder`
 * ("/proc"; borrowed) has "modules", and "kallsyms" for the little that the resolver cannot tell.
 */
struct kernel_symbols *kernel_symbols_create(const char *folder,
					     const struct kernel_resolver *resolver);
void kernel_symbols_destroy(struct kernel_symbols *symbols);
bool kernel_symbols_hidden(const struct kernel_symbols *symbols);

/* Generated code, which keeps its name until it is removed here, even if it is gone by then. */
void kernel_symbols_add(struct kernel_symbols *symbols, uint64_t address, uint64_t size,
			const char *name);
void kernel_symbols_remove(struct kernel_symbols *symbols, uint64_t address);

/* Names lose compiler suffixes such as ".isra.0". The offset does not reveal the kernel's base. */
void kernel_symbols_locate(struct kernel_symbols *symbols, uint64_t address,
			   struct location *location);

/* The function called `name` or `name.SUFFIX`, cold parts aside: its address, or 0, and its full
 * name if full_name is not NULL. */
uint64_t kernel_symbols_find(struct kernel_symbols *symbols, const char *name,
			     const char **full_name);
