#include "record/tasks/go_layout.h"

#include <sys/param.h>

#include "base/map.h"
#include "stacks/unwind/instruction.h"

enum {
	CODE_BYTES = 256,
	REFERENCES_MOST = 8,
	FIELDS_MOST = 160,
	NAME_BYTES = 32,
	/* The runtime's description of a type, and what follows it for a pointer or a struct. */
	TYPE_KIND = 23,
	KIND_MASK = 31,
	KIND_STRUCT = 25,
	TYPE_POINTEE = 48,
	TYPE_FIELDS = 56,
	TYPE_FIELD_COUNT = 64,
	TYPE_BYTES = 72,
	STATUS_WAITING = 4,
	STATUS_LEAKED = 10, /* waits for what no one can reach */
	STATUS_BEING_SCANNED = 0x1000,
};

#ifdef __x86_64__
/* A mov or lea of 64 bits, relative to the next instruction. */
static bool refers_to(struct bytes code, uint64_t pc, uint64_t *address)
{
	uint64_t opcode = bytes_number(code, 1, 1);

	*address = pc + 7 + (int32_t)bytes_number(code, 3, 4);
	return (bytes_number(code, 0, 1) & 0xf8) == 0x48 && (opcode == 0x8b || opcode == 0x8d) &&
	       (bytes_number(code, 2, 1) & 0xc7) == 0x05;
}
#else
/* An adrp, and the add that completes it. */
static bool refers_to(struct bytes code, uint64_t pc, uint64_t *address)
{
	uint32_t page = bytes_number(code, 0, 4), add = bytes_number(code, 4, 4);
	uint32_t pages = (page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3);

	*address = (pc & ~0xfffULL) + (int64_t)(int32_t)(pages << 11) * 2 + (add >> 10 & 0xfff);
	return (page & 0x9f000000) == 0x90000000 && (add & 0xffc00000) == 0x91000000 &&
	       (add >> 5 & 31) == (page & 31);
}
#endif

/* The variables that a function's first instructions name, in order. */
static size_t find_references(const struct go_memory *memory, uint64_t entry, uint64_t *addresses)
{
	uint8_t buffer[CODE_BYTES];
	struct instruction instruction;
	size_t count = 0;

	if (!memory->read(memory->context, entry, buffer, sizeof(buffer)))
		return 0;
	for (size_t at = 0; count < REFERENCES_MOST &&
			    instruction_decode(bytes_from(BYTES_OF(buffer), at), &instruction);
	     at += instruction.size)
		count += refers_to(bytes_from(BYTES_OF(buffer), at), entry + at, &addresses[count]);
	return count;
}

struct field {
	uint64_t name, type, offset;
};

struct wanted_field {
	const char *name;
	struct field *found;
};

/* Whether the type is a struct with all those fields. They must be in its order. */
static bool find_fields(const struct go_memory *memory, uint64_t address,
			const struct wanted_field *wanted)
{
	uint8_t type[TYPE_BYTES], name[NAME_BYTES];
	struct field fields[FIELDS_MOST];

	if (!memory->read(memory->context, address, type, sizeof(type)) ||
	    (type[TYPE_KIND] & KIND_MASK) != KIND_STRUCT)
		return false;

	size_t count = MIN(bytes_number(BYTES_OF(type), TYPE_FIELD_COUNT, 8), FIELDS_MOST);

	if (!count || !memory->read(memory->context, bytes_number(BYTES_OF(type), TYPE_FIELDS, 8),
				    fields, count * sizeof(*fields)))
		return false;
	/* A name is a byte of flags, its length and its letters. */
	for (size_t i = 0; i < count && wanted->name; i++) {
		if (!memory->read(memory->context, fields[i].name, name, sizeof(name)))
			return false;
		if (name[1] == strlen(wanted->name) && !memcmp(name + 2, wanted->name, name[1]))
			*wanted++->found = fields[i];
	}
	return !wanted->name;
}

#define FIND_FIELDS(memory, address, ...)                                                          \
	find_fields(memory, address, (const struct wanted_field[]){ __VA_ARGS__, { 0 } })

static bool read_g_type(struct go_layout *layout, const struct go_memory *memory, uint64_t type)
{
	struct field guard, m, saved, status, number, switches, start, sp, pc, self, fp, current;
	uint64_t m_type;

	if (!FIND_FIELDS(memory, type, { "stackguard0", &guard }, { "m", &m }, { "sched", &saved },
			 { "atomicstatus", &status }, { "goid", &number },
			 { "trackingSeq", &switches }, { "startpc", &start }) ||
	    !FIND_FIELDS(memory, saved.type, { "sp", &sp }, { "pc", &pc }, { "g", &self },
			 { "bp", &fp }) ||
	    !memory->read(memory->context, m.type + TYPE_POINTEE, &m_type, sizeof(m_type)) ||
	    !FIND_FIELDS(memory, m_type, { "curg", &current }))
		return false;

	/* The guard follows the stack's two bounds. Until Go 1.19, a flag lay below each offset. */
	unsigned shift = guard.offset == 32;
	const struct {
		uint16_t *place;
		uint64_t offset;
	} offsets[] = {
		{ &layout->m, m.offset },
		{ &layout->saved_sp, saved.offset + sp.offset },
		{ &layout->saved_pc, saved.offset + pc.offset },
		{ &layout->saved_self, saved.offset + self.offset },
		{ &layout->saved_fp, saved.offset + fp.offset },
		{ &layout->status, status.offset },
		{ &layout->number, number.offset },
		{ &layout->switches, switches.offset },
		{ &layout->start_pc, start.offset },
	};

	layout->size = 0;
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		if (offsets[i].offset >> shift > G_BYTES_MOST - 8)
			return false;
		*offsets[i].place = offsets[i].offset >> shift;
		layout->size = MAX(layout->size, *offsets[i].place + 8);
	}
	layout->current_g = current.offset >> shift;
	return guard.offset >> shift == 16 && current.offset >> shift < 4096;
}

bool go_layout_find(struct go_layout *layout, const struct go_memory *memory, uint64_t lister,
		    uint64_t allocator)
{
	uint64_t addresses[REFERENCES_MOST];

	if (find_references(memory, lister, addresses) < 2)
		return false;
	layout->count_address = addresses[0];
	layout->list_address = addresses[1];
	for (size_t i = 0, count = find_references(memory, allocator, addresses); i < count; i++)
		if (read_g_type(layout, memory, addresses[i]))
			return true;
	return false;
}

bool goroutine_parse(struct goroutine *goroutine, const struct go_layout *layout, struct bytes g,
		     uint64_t address)
{
	uint32_t status = bytes_number(g, layout->status, 4) & ~STATUS_BEING_SCANNED;

	*goroutine = (struct goroutine){ .number = bytes_number(g, layout->number, 8),
					 .start_pc = bytes_number(g, layout->start_pc, 8),
					 .stack_low = bytes_number(g, 0, 8),
					 .stack_high = bytes_number(g, 8, 8),
					 .sp = bytes_number(g, layout->saved_sp, 8),
					 .pc = bytes_number(g, layout->saved_pc, 8) };
	/* One that works for the collector is "waiting" too, but keeps its thread. */
	goroutine->is_parked = (status == STATUS_WAITING || status == STATUS_LEAKED) &&
			       !bytes_number(g, layout->m, 8) &&
			       goroutine->sp >= goroutine->stack_low &&
			       goroutine->sp < goroutine->stack_high;
	goroutine->signature =
		hash_mix(hash_mix(hash_mix(0, goroutine->number),
				  goroutine->stack_high - goroutine->sp),
			 key_of_two(bytes_number(g, layout->switches, 1), goroutine->is_parked)) |
		1;
	return address && bytes_number(g, layout->saved_self, 8) == address;
}
