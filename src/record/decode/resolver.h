/* From an event's addresses or copied bytes to a stack in the catalog, a cause or a waker.
 * Stacks repeat, so nearly all of them are one hash and one lookup. */
#pragma once

#include "record/decode/processes.h"
#include "stacks/symbols/kernel_symbols.h"

struct resolver;

struct resolver *resolver_create(struct processes *processes, struct kernel_symbols *kernel,
				 size_t max_frames);
void resolver_destroy(struct resolver *resolver);

/* After the catalog has been replaced, or kernel code has been unloaded. */
void resolver_forget(struct resolver *resolver);
/* Other code may come to lie there. */
void resolver_forget_kernel_code(struct resolver *resolver, uint64_t start, uint64_t size);

void resolver_learn(struct resolver *resolver, const struct raw_description *description);

/* `bytes` goes with a raw_copy, and is NULL if they were lost. */
stack_id resolver_stack(struct resolver *resolver, const struct raw_event *event,
			const struct stack_bytes *bytes);

/* Of a wait; kernel_state is 0 for one without a blocked part. queue_reason is left out. */
struct cause resolver_cause(struct resolver *resolver, const struct raw_event *event,
			    const struct stack_bytes *bytes, uint32_t kernel_state);

/* Of a wait that resolver_cause() has found to be on a futex. */
struct raw_runtime_lock resolver_runtime_lock(struct resolver *resolver,
					      const struct raw_event *event);

/* Of a RAW_WAKE event. */
struct waker resolver_waker(struct resolver *resolver, const struct raw_event *event,
			    const struct stack_bytes *bytes);
