/* What a process gives up. All of these are for good, and false if they failed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Leaves no capability, this much more memory, and only the descriptors that it is given. */
bool sandbox_enter(uint64_t memory_limit);
/* Leaves only the capabilities that reading a target's files and memory takes. */
bool sandbox_keep_reading_rights(void);
/* Leaves only those whose bits are set. */
bool sandbox_keep_capabilities(uint64_t kept);
