/* Finds the file behind a mapping, and keeps one binary for each. */
#pragma once

#include "stacks/files/binary.h"
#include "stacks/files/proc.h"

struct registry {
	struct parser *parser;
	binary_vec binaries;
	struct map by_key;
	size_t added_since_tidying;
};

void registry_init(struct registry *registry, struct notes *notes);
void registry_deinit(struct registry *registry);

/* NULL for memory that holds generated code. A binary without users lasts until the next call.
 * The process's root is brought up to date if that is needed. */
struct binary *registry_get(struct registry *registry, struct proc *mapper,
			    const struct mapping *mapping);

/* Gives back the pages read lately, and the binaries that nobody has mapped for a while. */
void registry_tidy(struct registry *registry);
