/* The numbers here are V8 13.6's. */
#include "runtime/v8/maglev.h"

#include "base/memory.h"
#include "runtime/v8/table.h"

enum {
	SAFEPOINTS_MOST = 1 << 13,
	OPERATIONS_MOST = 1 << 21, /* for all of them */
	/* In the deoptimisation data. */
	TRANSLATIONS = V8_ARRAY_ITEMS,
	FIRST_ENTRY = V8_ARRAY_ITEMS + 8 * 12,
	ENTRY_BYTES = 24,
	ENTRY_TRANSLATION = 8,
	ENTRY_EXIT = 16,
};

/* A translation lists frames, each followed by its values. */
enum opcode {
	LAST_INTERPRETED_FRAME = 1,
	LAST_JAVASCRIPT_FRAME = 3,
	BEGIN = 14,
	BEGIN_WITH_FEEDBACK,
	REPEAT = 44, /* the next operations are those at the same place in an earlier translation */
	SHORT_REPEAT /* plus their count */
};

static const uint8_t operand_counts[SHORT_REPEAT] = { 6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3,
						      3, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
						      1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1 };

struct operation {
	uint8_t opcode;
	uint32_t operands[6];
};

static struct operation next_operation(struct v8_table *table)
{
	struct operation operation = { .opcode = table->at < table->size ? table->bytes[table->at++]
									 : BEGIN };

	if (operation.opcode >= SHORT_REPEAT)
		return (struct operation){ .opcode = REPEAT,
					   .operands = { operation.opcode - SHORT_REPEAT } };
	for (int i = 0; i < operand_counts[operation.opcode]; i++)
		operation.operands[i] = v8_table_next(table);
	return operation;
}

static bool begins(struct operation operation)
{
	return operation.opcode == BEGIN || operation.opcode == BEGIN_WITH_FEEDBACK;
}

static int32_t signed_operand(uint32_t operand)
{
	return operand & 1 ? -(int32_t)(operand >> 1) : (int32_t)(operand >> 1);
}

static bool read_frames(struct v8_table table, size_t *budget, struct maglev_safepoint *safepoint)
{
	struct v8_table earlier = table;
	struct operation first = next_operation(&table);
	size_t count = signed_operand(first.operands[2]);
	uint32_t repeats = 0;

	if (!begins(first) || first.operands[0] > earlier.at || !count ||
	    count > MAGLEV_FRAMES_MOST)
		return false;
	earlier.at -= first.operands[0];
	next_operation(&earlier);
	for (safepoint->frame_count = 0; count; --*budget) {
		struct operation operation = next_operation(&earlier);

		if (!repeats) {
			struct operation own = next_operation(&table);

			if (own.opcode == REPEAT)
				repeats = own.operands[0];
			else
				operation = own;
		}
		repeats -= repeats > 0;
		if (begins(operation) || !*budget)
			return false;
		/* The others are of built-in functions, but name their caller. */
		if (operation.opcode <= LAST_INTERPRETED_FRAME)
			safepoint->frames[safepoint->frame_count++] = (struct maglev_frame){
				.literal = signed_operand(operation.operands[1]),
				.bytecode_offset = signed_operand(operation.operands[0])
			};
		count -= operation.opcode <= LAST_JAVASCRIPT_FRAME;
	}
	return true;
}

bool maglev_has_compiled(const struct v8_build *build, struct memory *memory,
			 const struct v8_optimised *optimised)
{
	enum {
		MAGLEV = 11
	};

	return build->major == 13 &&
	       v8_code_kind(memory, &build->layout, optimised->code) == MAGLEV;
}

static uint32_t take_number(struct memory *memory, uint64_t *address, size_t size)
{
	uint64_t number = 0;

	read_user(memory, &number, size, *address);
	*address += size;
	return number;
}

bool maglev_each_safepoint(const struct v8_layout *layout, struct memory *memory,
			   const struct v8_optimised *optimised, maglev_visitor *visit,
			   void *context)
{
	CLEANUP(v8_table_deinit)
	struct v8_table translations =
		v8_table_in_field(layout, memory, optimised->deopt, TRANSLATIONS);
	uint64_t at = v8_field(memory, optimised->code, layout->code_start) + optimised->size;
	struct {
		uint32_t stack_slots, count, sizes, tagged_slots;
	} head;
	size_t budget = OPERATIONS_MOST;

	if (!read_user(memory, &head, sizeof(head), at) || head.count > SAFEPOINTS_MOST)
		return false;
	at += sizeof(head);

	bool has_entries = head.sizes & 1;
	size_t register_bytes = head.sizes >> 1 & 7, offset_bytes = head.sizes >> 4 & 7;

	for (size_t i = 0; has_entries && i < head.count; i++) {
		struct maglev_safepoint safepoint = { .return_offset = take_number(memory, &at,
										   offset_bytes) };
		uint32_t number = take_number(memory, &at, head.sizes >> 7 & 7); /* from 1 */
		uint64_t entry = FIRST_ENTRY + (number - 1ULL) * ENTRY_BYTES;

		safepoint.exit_offset = take_number(memory, &at, offset_bytes) - 1;
		at += 1 + register_bytes;
		if (!number)
			continue;
		translations.at = v8_integer(memory, optimised->deopt, entry + ENTRY_TRANSLATION);
		if (v8_integer(memory, optimised->deopt, entry + ENTRY_EXIT) !=
			    safepoint.exit_offset ||
		    !read_frames(translations, &budget, &safepoint) || !visit(context, &safepoint))
			return false;
	}
	return true;
}
