/* Generated code: compiled methods, with what is inlined where, and stubs. */
#pragma once

#include "runtime/jvm/metadata.h"

struct code {
	uint64_t address;
	struct jvm_blob blob;
	/* The rest is set only for a compiled method. */
	uint32_t generation; /* in which it was read */
	uint64_t method;
	struct copy bytes; /* from its address up to its stubs */
	struct copy sites, scopes, metadata;
	const struct method *
		*methods; /* those met so far: its own, then by index in the metadata */
};

/* What holds the address now, or NULL. A stub is put in `stub`. */
const struct code *code_at(struct hotspot *hotspot, struct memory *memory, uint64_t address,
			   struct code *stub);
/* The compiled method with that masked id, which may be gone by now. */
const struct code *code_with_id(struct hotspot *hotspot, struct memory *memory, uint64_t address,
				uint32_t id);
const char *code_stub_name(const struct hotspot *hotspot, struct memory *memory,
			   const struct code *stub, char *name, size_t size);

/* Whether the compiler has noted the instruction, as it does calls and polls for a safepoint. */
bool code_has_site(const struct hotspot *hotspot, const struct code *code, uint64_t pc);

struct scope {
	const struct method *method;
	uint32_t line;
};

/* The methods at an instruction, innermost first. Returns their count, or 0 if one is unknown. */
size_t code_scopes(struct hotspot *hotspot, struct memory *memory, const struct code *code,
		   uint64_t pc, bool is_return, uint32_t generation, struct scope *scopes,
		   size_t capacity);
