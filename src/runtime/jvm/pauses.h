/* Safepoints, at which the VM thread stops all Java threads for an operation. */
#pragma once

#include "runtime/jvm/hotspot.h"

void jvm_pauses_init(struct hotspot *hotspot, const struct runtime_file *file,
		     struct memory *memory);
