/* Work that takes a recorded process's lock on its memory map, done on a thread that can be left
 * behind. A process that is stuck holding that lock is just what people record. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct blocking_call {
	uint32_t pid;
	void *job; /* on the heap, with all that `work` touches */
	void (*work)(void *job);
	void (*discard)(void *job);
};

/* Waits while the work gets on. Returns false, and takes the job over, if it has been blocked for
 * about 0.1 s, or if an earlier call to the same process still is. For one thread to call.
 */
bool blocking_call_run(const struct blocking_call *blocking_call);

/* Ends the spare thread. Capabilities are a thread's own, so it would keep those dropped later. */
void blocking_calls_dismiss(void);
