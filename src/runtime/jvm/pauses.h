/* Safepoints, at which the VM thread stops all Java threads for an operation. */
#pragma once

#include "runtime/jvm/hotspot.h"

void jvm_pauses_init(struct hotspot *hotspot, const struct runtime_file *file,
		     struct memory *memory);
/* See struct runtime_reader. */
bool jvm_find_pause(void *state, struct memory *memory, uint32_t serial,
		    struct description description, struct runtime_pause *pause);
