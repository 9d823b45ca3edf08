/* What this process is allowed to do. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>

/* Whether it is in the effective set. Inside a user namespace that does not count for BPF. */
bool capability_held(int capability);
