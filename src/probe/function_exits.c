#include "probe/function_exits.h"

#include "stacks/elf/cfi_extents.h"
#include "stacks/elf/plt.h"
#include "stacks/unwind/arch.h"
#include "stacks/unwind/cfi.h"
#include "stacks/unwind/instruction.h"

enum {
	INSTRUCTIONS_MOST = 1 << 20
};

enum frame {
	FRAME_NOT_DESCRIBED,
	FRAME_BARE, /* the stack is as it was at the entry */
	FRAME_BUILT
};

struct survey {
	struct module_file *module;
	const struct symbol_table *symbols;
	const struct symbol *function;
	struct map decoded;
	VEC(uint64_t) targets; /* of the jumps that stay in the function, or in a piece of it */
	bool has_switch;
	struct function_exits exits;
};

static enum frame frame_at(const struct survey *survey, uint64_t address)
{
	struct step step;

	if (!cfi_step(module_eh_frame(survey->module), address, &step) || step.kind != STEP_EXACT)
		return FRAME_NOT_DESCRIBED;
	return step.cfa.kind == VALUE_IS_REGISTER && step.cfa.base == REGISTER_SP &&
			       step.cfa.offset == (ARCH_HAS_LINK_REGISTER ? 0 : 8)
		       ? FRAME_BARE
		       : FRAME_BUILT;
}

static bool is_in_body(const struct survey *survey, uint64_t address)
{
	return address - survey->function->address < survey->function->size;
}

static uint64_t end_of_piece(const struct survey *survey, uint64_t address)
{
	uint64_t end = elf_file_next_function(survey->module->file, address);
	struct cfi_extent extent;

	return end == UINT64_MAX && cfi_extent_find(survey->module->file, address, &extent)
		       ? extent.start + extent.size
		       : end;
}

static bool is_named_as_piece(const struct survey *survey, uint64_t address)
{
	struct symbol symbol = { 0 };
	AUTO_FREE char *name =
		symbol_table_find(survey->symbols, address, &symbol) ? symbol.name : NULL;

	return name && (strstr(name, ".cold") || strstr(name, ".__part."));
}

static bool stays_inside(const struct survey *survey, uint64_t address, uint64_t target)
{
	return is_in_body(survey, target) ||
	       (!is_in_body(survey, address) &&
		end_of_piece(survey, target) == end_of_piece(survey, address)) ||
	       is_named_as_piece(survey, target);
}

static bool add_exit(struct survey *survey, uint64_t address, struct function_exit exit)
{
	const GElf_Phdr *segment = elf_file_segment_at(survey->module->file, address);
	struct function_exits *exits = &survey->exits;

	if (!segment || exits->count == FUNCTION_EXITS_MOST)
		return false;
	exit.file_offset = address - segment->p_vaddr + segment->p_offset;
	exits->items[exits->count++] = exit;
	return true;
}

static bool note_exit(struct survey *survey, uint64_t address, const struct instruction *last)
{
	struct function_exit exit = { 0 };

	if (last->flow == FLOW_JUMP || last->flow == FLOW_BRANCH)
		exit.target = address + last->distance;
	if (last->slot_distance)
		exit.slot = address + last->slot_distance;
	/* After a branch that is not taken, or a switch's jump, any of the function may run. */
	if (last->flow != FLOW_RETURN)
		exit.onward = last->flow == FLOW_JUMP ? exit.target : survey->function->address;
	return !last->bears_no_probe && add_exit(survey, address, exit);
}

static bool note_jump(struct survey *survey, uint64_t address, const struct instruction *jump)
{
	uint64_t target = address + jump->distance, entry = survey->function->address;

	if (!stays_inside(survey, address, target)) {
		enum frame frame = frame_at(survey, address);

		if (frame == FRAME_BARE)
			return note_exit(survey, address, jump);
		/* With its frame it can only go to its own cold code, unless the CFI is wrong. */
		if (frame != FRAME_BUILT || frame_at(survey, target) != FRAME_BUILT)
			return false;
	}
	survey->exits.loops_to_entry |= target == entry;
	vec_push(&survey->targets, target);
	return true;
}

static bool note(struct survey *survey, uint64_t address, const struct instruction *instruction)
{
	uint64_t entry = survey->function->address;

	switch (instruction->flow) {
	case FLOW_RETURN:
		/* Two probes on one instruction fire in no certain order. */
		return address != entry && frame_at(survey, address) == FRAME_BARE &&
		       note_exit(survey, address, instruction);
	case FLOW_JUMP:
	case FLOW_BRANCH:
		return note_jump(survey, address, instruction);
	case FLOW_INDIRECT_JUMP:
		if (frame_at(survey, address) == FRAME_BARE)
			return note_exit(survey, address, instruction);
		survey->has_switch = true;
		return true;
	default:
		return true;
	}
}

/* To the end of the body. A piece has no size, so it ends with its CFI. */
static bool sweep(struct survey *survey, uint64_t address)
{
	bool is_body = is_in_body(survey, address);
	uint64_t end = is_body ? survey->function->address + survey->function->size
			       : end_of_piece(survey, address);
	struct instruction instruction;

	for (; address < end; address += instruction.size) {
		if (map_get(&survey->decoded, address) ||
		    (!is_body && frame_at(survey, address) == FRAME_NOT_DESCRIBED))
			return true;
		map_put(&survey->decoded, address, true);
		if (survey->decoded.count > INSTRUCTIONS_MOST ||
		    !instruction_decode(elf_file_bytes_at(survey->module->file, address),
					&instruction) ||
		    !note(survey, address, &instruction))
			return false;
	}
	return address == end;
}

/* A switch's table or an exception may be the only way to a piece. Compilers describe the pieces
 * right after the body, and no function of its own begins with a frame. */
static bool sweep_pieces(struct survey *survey)
{
	const struct elf_file *file = survey->module->file;
	struct cfi_extent extent;
	struct plt plt;

	if (!cfi_extent_find(file, survey->function->address, &extent))
		return true;
	while (cfi_extent_next(file, &extent) && !plt_find(file, extent.start, &plt) &&
	       (frame_at(survey, extent.start) == FRAME_BUILT ||
		is_named_as_piece(survey, extent.start)))
		if (!sweep(survey, extent.start))
			return false;
	return true;
}

/* A probe in the middle of an instruction would corrupt the program, so any sign of data among the
 * code ends this: an unknown instruction, or a jump to where none begins. */
static bool survey_all(struct survey *survey)
{
	uint64_t entry = survey->function->address;

	if (!survey->function->size || frame_at(survey, entry) != FRAME_BARE ||
	    !sweep(survey, entry) || !sweep_pieces(survey))
		return false;
	for (size_t i = 0; i < survey->targets.count; i++) {
		uint64_t target = survey->targets.items[i];

		if (!map_get(&survey->decoded, target) &&
		    (is_in_body(survey, target) || !sweep(survey, target)))
			return false;
	}
	/* Old compilers describe no epilogues, so their tail calls look like switches. */
	return survey->exits.count || !survey->has_switch;
}

struct function_exits function_exits_find(struct module_file *module, const struct symbol *function)
{
	struct survey survey = { module, module_functions(module), .function = function };

	if (!survey_all(&survey)) {
		survey.exits.count = 0;
		add_exit(&survey, function->address,
			 (struct function_exit){ .onward = function->address });
	}
	map_deinit(&survey.decoded);
	vec_deinit(&survey.targets);
	return survey.exits;
}
