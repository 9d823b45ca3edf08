/* Reads HotSpot 17, 21 and 25 on x86-64 from outside.
 *
 * Java frames lie on the thread's own stack. An interpreted one keeps a frame pointer and holds its
 * Method. A compiled one has a fixed size, which its nmethod in the code cache gives, along with
 * the methods that are inlined at each call.
 *
 * All is read some time after the event. By then an nmethod's place may hold another, which its
 * compile id tells, and a Method's place too, but only if classes were unloaded meanwhile. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "runtime/jvm/reading.h"
#include "runtime/jvm/vm_structs.h"

enum {
	HOTSPOT_NAME_SIZE = 1024,
	GENERATIONS_KEPT = 8
};

/* The time between two unloadings of classes, numbered by how many have been unloaded. */
struct generation {
	uint32_t number;
	uint64_t seen_ns; /* first */
};

struct java_thread {
	uint64_t address, stack_low, stack_top, pthread;
	uint32_t tid; /* in the JVM's PID namespace */
};

struct hotspot {
	uint32_t version;
	struct vm_structs vm;
	struct jvm_layout layout;
	struct generation generations[GENERATIONS_KEPT]; /* the latest first */

	struct map methods; /* by address */
	struct map codes;   /* by masked compile id */
	VEC(void *) kept;   /* all that those two have ever pointed to */
	size_t kept_bytes;

	uint64_t klass_base;
	uint32_t klass_shift, array_length;
	bool has_narrow_klasses, has_compact_headers;
	/* Offsets of Java fields. */
	uint32_t thread_name, thread_address, string_bytes, string_coder;
	struct map threads; /* by tid */

	uint64_t operation_names, operation_bytes;
	uint64_t pause_reported_ns; /* when the last one that was reported began */
	uint64_t pause_request, pause_requested_ns;
	uint32_t pause_requester, vm_thread; /* serials */
};

/* Zeroed, and freed along with all else that was read. */
void *hotspot_keep(struct hotspot *hotspot, size_t size);
/* Drops all of that if it has grown large. Nothing may point to it. */
void hotspot_tidy(struct hotspot *hotspot);
void hotspot_forget(struct hotspot *hotspot);

/* The present one, as far as the pages at hand show. */
uint32_t hotspot_generation(struct hotspot *hotspot, struct memory *memory);
/* After reading: whether no class has been unloaded since hotspot_generation(). */
bool hotspot_is_unchanged(struct hotspot *hotspot, struct memory *memory);
/* The earliest that the memory's event can have happened in. */
uint32_t hotspot_generation_of_event(struct hotspot *hotspot, struct memory *memory);

static inline struct stream hotspot_stream(const struct hotspot *hotspot, struct copy copy)
{
	return (struct stream){ .copy = copy, .avoids_zero = hotspot->version >= 20 };
}
