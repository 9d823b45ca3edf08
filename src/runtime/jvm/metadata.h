/* Classes and methods. */
#pragma once

#include "runtime/jvm/hotspot.h"

struct method {
	const char *name; /* "java.lang.Thread.run" */
	const char *file; /* may be "" */
	uint64_t bytecode;
	uint32_t bytecode_size; /* 0 for a native method */
	struct copy lines;
	/* Between which generations it is known to have been at its address. */
	uint32_t first_generation, last_generation;
};

/* In a generation: the event may also be from a later one. */
#define GENERATION_OR_LATER (1U << 31)

/* For an event in which the Method was in use. NULL if it is none, or if that cannot be told. */
const struct method *method_in_generation(struct hotspot *hotspot, struct memory *memory,
					  uint64_t address, uint32_t generation);
/* Of a bytecode. 0 if the class has no lines. */
uint32_t method_line(const struct hotspot *hotspot, const struct method *method, uint32_t index);

/* "java.util.Map$Entry", in HOTSPOT_NAME_SIZE bytes. */
bool klass_name(const struct hotspot *hotspot, struct memory *memory, uint64_t klass, char *name);
/* The offset in its objects of a field that the class declares or inherits, or 0. */
uint32_t klass_field(const struct hotspot *hotspot, struct memory *memory, uint64_t klass,
		     const char *name);
