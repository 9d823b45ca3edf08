/* The recorder's scheduling priority. A high one lets it drain its rings on a saturated machine,
 * but its weight also misleads the scheduler about where to put the target's threads, which costs
 * a busy server several percent. So it is only as high as it needs to be. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum priority_level {
	PRIORITY_NORMAL,
	PRIORITY_HIGH,
	PRIORITY_REAL_TIME
};

struct priority {
	bool is_ours; /* we may change it, and the user has not */
	enum priority_level level;
	size_t cpu_count;
	uint64_t high_until_ns, real_time_until_ns;
};

struct workload_signs {
	size_t thread_count;
	unsigned ring_percent; /* of the fullest, before it was drained */
	uint64_t late_ns;      /* how long the recorder had to wait for a CPU */
	bool has_new_files;    /* of code, mapped since the last look */
	bool has_no_hooks;     /* on switches, so that no number of threads can flood a ring */
};

/* Raises it, if allowed. Call it after any command has been forked. */
void priority_init(struct priority *priority);
/* The first moments of a recording are the busiest, since no unwind rule is known. */
void priority_begin_recording(struct priority *priority, uint64_t now_ns);
enum priority_level priority_needed(struct priority *priority, const struct workload_signs *signs,
				    uint64_t now_ns);
void priority_set(struct priority *priority, enum priority_level level);
/* At each copied stack. Raises it at once if the drain is taking long. */
void priority_keep_up(struct priority *priority, uint64_t drain_began_ns);
