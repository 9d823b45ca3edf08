/* One made-up address space with every module's file mapped once, from its first byte.
 *
 * Frames know their offset in a file, and formats want addresses. With the same address for the
 * same code in every process and on every host, consumers merge what belongs together. */
#pragma once

#include "store/catalog.h"

struct module_place {
	uint64_t start, size; /* 0 for a module without user frames */
};

/* Indexed by module_id. The caller frees it. */
struct module_place *module_layout(const struct catalog *catalog);

/* 0 unless the frame is code in a file of user space. */
uint64_t module_layout_address(const struct module_place *layout, const struct frame *frame);
