/* What the address spaces tell their owner. */
#pragma once

#include "stacks/files/proc.h"

struct spaces_listener {
	void *context;
	/* Each mapping that a space gains, except by fork. The build id is hex, or "". */
	void (*mapped)(void *context, uint32_t pid, const struct mapping *mapping,
		       const char *build_id);
	/* Other code now lies in this range, so unwind rules learnt for it are void. */
	void (*replaced)(void *context, uint32_t pid, uint64_t start, uint64_t size);
	/* Advice for the user, each text once: a runtime without its perf map, say. */
	void (*note)(void *context, const char *text);
};
