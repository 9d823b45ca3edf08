/* All of the kernel's functions, as /proc/kallsyms lists them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define KERNEL_PATH "[kernel.kallsyms]"

enum {
	/* kallsyms has no sizes. No function is longer, so a larger gap is not part of one. */
	KERNEL_FUNCTION_SIZE_LIMIT = 256 * 1024
};

struct kernel_listing;

/* The strings are borrowed. */
struct kernel_function {
	const char *name;
	const char *owner; /* KERNEL_PATH, "[ext4]", "[bpf]" */
	uint64_t base;     /* where the owner's code starts */
};

/* From "kallsyms" and "modules" in a folder. Empty if addresses are hidden. */
struct kernel_listing *kernel_listing_read(const char *folder);
void kernel_listing_destroy(struct kernel_listing *listing);
bool kernel_listing_is_empty(const struct kernel_listing *listing);
/* Whether modules have come or gone since it was read. */
bool kernel_listing_is_stale(const struct kernel_listing *listing, const char *folder);

bool kernel_listing_locate(const struct kernel_listing *listing, uint64_t address,
			   struct kernel_function *function);
/* As kernel_symbols_find(). */
uint64_t kernel_listing_find(const struct kernel_listing *listing, const char *name,
			     const char **full_name);
/* Forgets the generated function that starts at this address. */
void kernel_listing_remove(struct kernel_listing *listing, uint64_t address);

/* Padding before a function, and arm64's marks of code and data. */
bool kernel_name_is_filler(const char *name);
bool kernel_name_ends_code(const char *name);
