/* Without a symbol, a function's entry is the nearest place before the pc from which the code keeps
 * to the calling convention. From the middle of a function, it soon breaks it. */
#include <sys/param.h>

#include "stacks/unwind/code_paths.h"
#include "stacks/unwind/inferred_step.h"

enum {
	INSTRUCTIONS_MOST = 1 << 15,
	BYTES_BEFORE = 32 << 10,
	BYTES_AFTER = 4 << 10, /* for the branches back to the pc's block */
	/* From the stack pointer at the entry to the CFA. */
	CALL_PUSHES = ARCH_HAS_LINK_REGISTER ? 0 : 8
};

struct block {
	size_t at;
	size_t padded_from; /* 0 without padding before it */
	bool follows_call;
};

struct search {
	struct code code;
	struct function_bounds bounds;
	size_t budget;
	/* Up to the pc: the instructions that the one before may not lead to. */
	VEC(struct block) blocks;
	struct map branch_targets;
};

/* Of one supposed entry. */
struct trial {
	size_t entry;
	bool is_certain;
	bool is_refuted;
	bool has_called; /* in good order, which the middle of a function does not */
	bool has_reached_pc, has_switch;
	struct code_path at_pc, at_switch;
};

static void search_deinit(struct search *search)
{
	vec_deinit(&search->blocks);
	map_deinit(&search->branch_targets);
}

/* On x86-64, decoding from the middle of an instruction falls into step after a few. */
static void find_blocks(struct search *search)
{
	struct code code = search->code;
	size_t at = search->bounds.is_called ? search->bounds.start : 0;
	size_t previous_end = 0;
	bool is_cut_off = true, follows_call = false;
	struct operation operation;

	at = MAX(at, code.pc - MIN(code.pc, BYTES_BEFORE));
	for (; at < MIN(code.pc + BYTES_AFTER, code.bytes.size); at += operation.size) {
		if (!operation_decode(bytes_from(code.bytes, at), &operation))
			operation = (struct operation){ .size = ARCH_HAS_LINK_REGISTER ? 4 : 1,
							.traps = true };
		if (operation.is_padding)
			continue;
		if (is_cut_off && !operation.traps && at + code.returns <= code.pc)
			vec_push(
				&search->blocks,
				(struct block){ .at = at,
						.padded_from = previous_end < at ? previous_end : 0,
						.follows_call = follows_call });
		if (operation.flow == FLOW_BRANCH)
			map_put(&search->branch_targets, (at + operation.distance) | 1ULL << 63,
				true);
		previous_end = at + operation.size;
		follows_call = operation.calls;
		is_cut_off = operation.calls || operation.traps ||
			     (operation.flow != FLOW_ONWARD && operation.flow != FLOW_BRANCH);
	}
}

static bool is_in_frame(struct term term)
{
	return term.kind == TERM_SUM && term.base == REGISTER_SP;
}

static bool has_frame_pointer(const struct code_path *path)
{
	struct term fp = path->registers[REGISTER_FP], slot = code_path_slot_of(path, REGISTER_FP);

	return is_in_frame(fp) && is_in_frame(slot) && fp.offset == slot.offset;
}

static bool is_kept(const struct code_path *path, unsigned int number)
{
	return term_is_initial(path->registers[number], number) ||
	       is_in_frame(code_path_slot_of(path, number));
}

/* After the operation has run. */
static bool keeps_convention(const struct code_path *path, const struct operation *operation)
{
	struct term sp = path->registers[REGISTER_SP];

	if (operation->flow == FLOW_RETURN || operation->is_tail_call)
		return !is_in_frame(sp) || sp.offset == CALL_PUSHES;
	if (has_frame_pointer(path))
		return true;
	if (is_in_frame(sp) &&
	    (sp.offset > 0 || (operation->calls && (sp.offset - CALL_PUSHES) % STACK_ALIGNMENT)))
		return false;
	for (unsigned int number = 0; number < UNWIND_REGISTER_COUNT; number++)
		if (REGISTERS_PRESERVED >> number & 1 && !is_kept(path, number))
			return false;
	return !ARCH_HAS_LINK_REGISTER || is_kept(path, REGISTER_RETURN);
}

static void follow(struct search *search, struct code_paths *paths, struct code_path *path,
		   struct trial *trial)
{
	struct operation operation;

	for (bool goes_on = true; goes_on;) {
		bool had_called = path->has_called;

		if (!search->code.returns && path->at == search->code.pc &&
		    !trial->has_reached_pc) {
			trial->has_reached_pc = true;
			trial->at_pc = *path;
		}
		if (!code_paths_decode(paths, path, &operation))
			return;
		code_paths_run(paths, path, &operation);
		if (!trial->is_certain && !keeps_convention(path, &operation)) {
			trial->is_refuted |= !had_called;
			return;
		}
		goes_on = !operation.calls && operation.flow != FLOW_RETURN &&
			  operation.flow != FLOW_INDIRECT_JUMP;
	}
	if (operation.calls) {
		trial->has_called = true;
		if (search->code.returns && path->at == search->code.pc) {
			trial->has_reached_pc = true;
			trial->at_pc = *path;
		}
		if (path->at != search->bounds.end)
			vec_push(&paths->after_calls, *path);
	} else if (operation.flow == FLOW_INDIRECT_JUMP && !operation.is_tail_call &&
		   (!trial->has_switch ||
		    term_is_initial(trial->at_switch.registers[REGISTER_SP], REGISTER_SP))) {
		trial->has_switch = true;
		trial->at_switch = *path;
	}
}

static void follow_all(struct search *search, struct code_paths *paths, struct code_path path,
		       struct trial *trial)
{
	do
		follow(search, paths, &path, trial);
	while (!trial->is_refuted && !(trial->has_reached_pc && trial->has_called) &&
	       code_paths_take(paths, &path));
}

static void run_trial(struct search *search, struct trial *trial)
{
	CLEANUP(code_paths_deinit)
	struct code_paths paths = { .code = search->code.bytes, .budget = &search->budget };

	follow_all(search, &paths, code_path_begin(trial->entry), trial);

	/* What nothing else leads to are the cases of its switch. */
	for (size_t i = search->blocks.count; i-- && search->blocks.items[i].at > trial->entry;) {
		if (!trial->has_switch || trial->has_reached_pc || trial->is_refuted)
			return;
		if (search->blocks.items[i].follows_call)
			continue;
		trial->at_switch.at = search->blocks.items[i].at;
		follow_all(search, &paths, trial->at_switch, trial);
	}
}

static bool step_of_path(const struct code_path *path, struct step *step)
{
	uint8_t base = has_frame_pointer(path) ? REGISTER_FP : REGISTER_SP;

	/* Code that aligns the stack may keep the old pointer in any register. */
	for (uint8_t number = 0; !is_in_frame(path->registers[base]); base = number++)
		if (number == UNWIND_REGISTER_COUNT)
			return false;
	step_begin(step, STEP_INFERRED, base, CALL_PUSHES - path->registers[base].offset);
	if (!ARCH_HAS_LINK_REGISTER)
		step_add_saved(step, REGISTER_RETURN, -CALL_PUSHES);
	else if (!is_kept(path, REGISTER_RETURN))
		return false;
	for (unsigned int number = 0; number < REGISTER_PC; number++) {
		struct term slot = code_path_slot_of(path, number);

		if ((number == REGISTER_RETURN || REGISTERS_PRESERVED >> number & 1) &&
		    !term_is_initial(path->registers[number], number) && is_in_frame(slot))
			step_add_saved(step, number, slot.offset - CALL_PUSHES);
	}
	return true;
}

bool infer_step_from_entry(struct code code, struct function_bounds bounds, struct step *step)
{
	CLEANUP(search_deinit)
	struct search search = { .code = code, .bounds = bounds, .budget = INSTRUCTIONS_MOST };
	struct trial trial = { .entry = bounds.start, .is_certain = true };
	bool found = false;

	find_blocks(&search);
	if (bounds.is_called) {
		run_trial(&search, &trial);
		return trial.has_reached_pc && step_of_path(&trial.at_pc, step);
	}
	for (size_t i = search.blocks.count; i-- && search.budget;) {
		trial = (struct trial){ .entry = search.blocks.items[i].at };
		if (map_get(&search.branch_targets, trial.entry | 1ULL << 63))
			continue;
		run_trial(&search, &trial);
		if (trial.is_refuted)
			continue;
		if (trial.has_reached_pc && (!found || (trial.has_called && trial.has_switch)))
			found = step_of_path(&trial.at_pc, step);
		/* A function before it must not run on into it after its last call. */
		if (found && !search.bounds.end)
			search.bounds.end = search.blocks.items[i].padded_from;
		/* A block that only jumps on through a pointer may be a case of an interpreter. */
		if (trial.has_called || (trial.has_reached_pc && !trial.has_switch))
			break;
	}
	return found;
}
