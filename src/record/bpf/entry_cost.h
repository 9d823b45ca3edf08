/* What the kernel's way into a hook costs, which no BPF program can time. It differs severalfold
 * between machines, with their defences against speculation. */
#pragma once

#include <stdint.h>

/* Of some system calls that pass one of our hooks, and of like ones that pass none. */
struct call_times {
	uint64_t hooked_ns, plain_ns;
};

struct call_times call_times_measure(void);

/* From the times before and after the hooks were attached. */
uint64_t entry_cost_ns(struct call_times before, struct call_times after);
