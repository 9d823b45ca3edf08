#include "runtime/jvm/pauses.h"

#include <stdio.h>

#include "base/text.h"
#include "base/units.h"

/* An event's time is taken a moment before its pause is read. */
#define CLOCK_SLACK_NS NS_PER_MS

/* The tables for debuggers leave these out, so they come from the library's symbols. */
void jvm_pauses_init(struct hotspot *hotspot, const struct runtime_file *file,
		     struct memory *memory)
{
	struct jvm_layout *layout = &hotspot->layout;

	layout->pause_begin =
		file->symbol(file, "_ZN16SafepointTracing29_last_safepoint_begin_time_nsE", NULL);
	layout->pause_end =
		file->symbol(file, "_ZN16SafepointTracing27_last_safepoint_end_time_nsE", NULL);
	layout->pause_type = file->symbol(file, "_ZN16SafepointTracing13_current_typeE", NULL);
	layout->pause_request = file->symbol(file, "_ZN8VMThread18_next_vm_operationE", NULL);
	layout->gc_cause = vm_counter(&hotspot->vm, memory, "sun.gc.lastCause");
	hotspot->operation_names =
		file->symbol(file, "_ZN12VM_Operation6_namesE", &hotspot->operation_bytes);
}

static void describe(const struct hotspot *hotspot, struct memory *memory,
		     const struct jvm_safepoint *seen, struct runtime_pause *pause)
{
	const char *operation = pause->operation;

	if (seen->type < hotspot->operation_bytes / 8)
		read_text(memory, read_u64(memory, hotspot->operation_names + 8ULL * seen->type),
			  pause->operation, sizeof(pause->operation));

	/* The pauses within a concurrent cycle leave the last cause as it was. */
	bool has_cause = CONTAINS_ANY(operation, "Collect", "ParallelGC", "InitiateConcMark");

	pause->collects_garbage =
		has_cause || STARTS_WITH_ANY(operation, "G1", "Shenandoah", "ZMark", "ZRelocate",
					     "XMark", "XRelocate");
	if (has_cause)
		snprintf(pause->cause, sizeof(pause->cause), "%.*s", JVM_CAUSE_BYTES - 1,
			 seen->gc_cause);
}

bool jvm_find_pause(void *state, struct memory *memory, uint32_t serial,
		    struct description description, struct runtime_pause *pause)
{
	struct hotspot *hotspot = state;
	const struct jvm_safepoint *seen = description.bytes;

	if (description.size != sizeof(*seen))
		return false;

	bool is_new =
		seen->begin_ns != hotspot->pause_reported_ns && seen->begin_ns <= seen->end_ns;
	/* In a time namespace the JVM has another clock. */
	bool is_found = is_new && seen->end_ns <= memory->event_ns + CLOCK_SLACK_NS;

	if (seen->witness != JVM_REQUESTER)
		hotspot->vm_thread = serial;
	if (is_found) {
		*pause = (struct runtime_pause){ .start_ns = seen->begin_ns,
						 .end_ns = seen->end_ns,
						 .thread = hotspot->vm_thread };
		pause->requester =
			hotspot->pause_requested_ns <= seen->end_ns ? hotspot->pause_requester : 0;
		pause->requester_waits = pause->requester && seen->witness == JVM_VM_THREAD_WAKING;
		describe(hotspot, memory, seen, pause);
	}
	if (is_new)
		hotspot->pause_reported_ns = seen->begin_ns;
	if (is_new || seen->request != hotspot->pause_request)
		hotspot->pause_requester = 0;
	if (seen->witness == JVM_REQUESTER && !hotspot->pause_requester) {
		hotspot->pause_requester = serial;
		hotspot->pause_request = seen->request;
		hotspot->pause_requested_ns = memory->event_ns;
	}
	return is_found && pause->thread;
}
