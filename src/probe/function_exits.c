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

struct exit_search {
	struct module_file *module;
	const struct symbol_table *symbols;
	const struct symbol *function;
	struct map decoded;
	VEC(uint64_t) targets; /* of the jumps that stay in the function, or in a piece of it */
	bool has_switch;
	struct function_exits exits;
};

static enum frame frame_at(const struct exit_search *search, uint64_t address)
{
	struct step step;

	if (!cfi_step(module_eh_frame(search->module), address, &step) || step.kind != STEP_EXACT)
		return FRAME_NOT_DESCRIBED;
	return step.cfa.kind == VALUE_IS_REGISTER && step.cfa.base == REGISTER_SP &&
			       step.cfa.offset == (ARCH_HAS_LINK_REGISTER ? 0 : 8)
		       ? FRAME_BARE
		       : FRAME_BUILT;
}

static bool is_in_body(const struct exit_search *search, uint64_t address)
{
	return address - search->function->address < search->function->size;
}

static uint64_t end_of_piece(const struct exit_search *search, uint64_t address)
{
	uint64_t end = elf_file_next_function(search->module->file, address);
	struct cfi_extent extent;

	return end == UINT64_MAX && cfi_extent_find(search->module->file, address, &extent)
		       ? extent.start + extent.size
		       : end;
}

static bool is_named_as_piece(const struct exit_search *search, uint64_t address)
{
	struct symbol symbol = { 0 };
	AUTO_FREE char *name =
		symbol_table_find(search->symbols, address, &symbol) ? symbol.name : NULL;

	return name && (strstr(name, ".cold") || strstr(name, ".__part."));
}

static bool stays_inside(const struct exit_search *search, uint64_t address, uint64_t target)
{
	return is_in_body(search, target) ||
	       (!is_in_body(search, address) &&
		end_of_piece(search, target) == end_of_piece(search, address)) ||
	       is_named_as_piece(search, target);
}

static bool add_exit(struct exit_search *search, uint64_t address, struct function_exit exit)
{
	const GElf_Phdr *segment = elf_file_segment_at(search->module->file, address);
	struct function_exits *exits = &search->exits;

	if (!segment || exits->count == FUNCTION_EXITS_MOST)
		return false;
	exit.file_offset = address - segment->p_vaddr + segment->p_offset;
	exits->items[exits->count++] = exit;
	return true;
}

static bool note_exit(struct exit_search *search, uint64_t address, const struct instruction *last)
{
	struct function_exit exit = { 0 };

	if (last->flow == FLOW_JUMP || last->flow == FLOW_BRANCH)
		exit.target = address + last->distance;
	if (last->slot_distance)
		exit.slot = address + last->slot_distance;
	/* After a branch that is not taken, or a switch's jump, any of the function may run. */
	if (last->flow != FLOW_RETURN)
		exit.onward = last->flow == FLOW_JUMP ? exit.target : search->function->address;
	return !last->bears_no_probe && add_exit(search, address, exit);
}

static bool note_jump(struct exit_search *search, uint64_t address, const struct instruction *jump)
{
	uint64_t target = address + jump->distance, entry = search->function->address;

	if (!stays_inside(search, address, target)) {
		enum frame frame = frame_at(search, address);

		if (frame == FRAME_BARE)
			return note_exit(search, address, jump);
		/* With its frame it can only go to its own cold code, unless the CFI is wrong. */
		if (frame != FRAME_BUILT || frame_at(search, target) != FRAME_BUILT)
			return false;
	}
	search->exits.loops_to_entry |= target == entry;
	vec_push(&search->targets, target);
	return true;
}

static bool note(struct exit_search *search, uint64_t address,
		 const struct instruction *instruction)
{
	uint64_t entry = search->function->address;

	switch (instruction->flow) {
	case FLOW_RETURN:
		/* Two probes on one instruction fire in no certain order. */
		return address != entry && frame_at(search, address) == FRAME_BARE &&
		       note_exit(search, address, instruction);
	case FLOW_JUMP:
	case FLOW_BRANCH:
		return note_jump(search, address, instruction);
	case FLOW_INDIRECT_JUMP:
		if (frame_at(search, address) == FRAME_BARE)
			return note_exit(search, address, instruction);
		search->has_switch = true;
		return true;
	default:
		return true;
	}
}

/* To the end of the body. A piece has no size, so it ends with its CFI. */
static bool sweep(struct exit_search *search, uint64_t address)
{
	bool is_body = is_in_body(search, address);
	uint64_t end = is_body ? search->function->address + search->function->size
			       : end_of_piece(search, address);
	struct instruction instruction;

	for (; address < end; address += instruction.size) {
		if (map_get(&search->decoded, address) ||
		    (!is_body && frame_at(search, address) == FRAME_NOT_DESCRIBED))
			return true;
		map_put(&search->decoded, address, true);
		if (search->decoded.count > INSTRUCTIONS_MOST ||
		    !instruction_decode(elf_file_bytes_at(search->module->file, address),
					&instruction) ||
		    !note(search, address, &instruction))
			return false;
	}
	return address == end;
}

/* A switch's table or an exception may be the only way to a piece. Compilers describe the pieces
 * right after the body, and no function of its own begins with a frame. */
static bool sweep_pieces(struct exit_search *search)
{
	const struct elf_file *file = search->module->file;
	struct cfi_extent extent;
	struct plt plt;

	if (!cfi_extent_find(file, search->function->address, &extent))
		return true;
	while (cfi_extent_next(file, &extent) && !plt_find(file, extent.start, &plt) &&
	       (frame_at(search, extent.start) == FRAME_BUILT ||
		is_named_as_piece(search, extent.start)))
		if (!sweep(search, extent.start))
			return false;
	return true;
}

/* A probe in the middle of an instruction would corrupt the program, so any sign of data among the
 * code ends this: an unknown instruction, or a jump to where none begins. */
static bool search_all(struct exit_search *search)
{
	uint64_t entry = search->function->address;

	if (!search->function->size || frame_at(search, entry) != FRAME_BARE ||
	    !sweep(search, entry) || !sweep_pieces(search))
		return false;
	for (size_t i = 0; i < search->targets.count; i++) {
		uint64_t target = search->targets.items[i];

		if (!map_get(&search->decoded, target) &&
		    (is_in_body(search, target) || !sweep(search, target)))
			return false;
	}
	/* Old compilers describe no epilogues, so their tail calls look like switches. */
	return search->exits.count || !search->has_switch;
}

struct function_exits function_exits_find(struct module_file *module, const struct symbol *function)
{
	struct exit_search search = { .module = module,
				      .symbols = module_functions(module),
				      .function = function };

	if (!search_all(&search)) {
		search.exits.count = 0;
		add_exit(&search, function->address,
			 (struct function_exit){ .onward = function->address });
	}
	map_deinit(&search.decoded);
	vec_deinit(&search.targets);
	return search.exits;
}
