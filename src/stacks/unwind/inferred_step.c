#include "stacks/unwind/inferred_step.h"

#include "stacks/unwind/code_paths.h"

enum {
	INSTRUCTIONS_MOST = 1 << 14,
	LEAF_INSTRUCTIONS_MOST = 512
};

static bool is_exit(const struct operation *operation)
{
	return operation->flow == FLOW_RETURN || operation->is_tail_call;
}

static bool goes_on(const struct operation *operation)
{
	return operation->flow != FLOW_RETURN && operation->flow != FLOW_INDIRECT_JUMP;
}

/* Whether a path without calls leads from a function's entry to a return. */
static bool surely_returns(struct bytes code, size_t entry, size_t *outer_budget)
{
	size_t budget = LEAF_INSTRUCTIONS_MOST;
	CLEANUP(code_paths_deinit) struct code_paths paths = { .code = code, .budget = &budget };
	struct code_path path = code_path_begin(entry);
	struct operation operation;
	bool found = false;

	do {
		while (!found && code_paths_decode(&paths, &path, &operation) && !operation.calls &&
		       operation.flow != FLOW_INDIRECT_JUMP) {
			found = operation.flow == FLOW_RETURN;
			*outer_budget -= *outer_budget > 0;
			code_paths_run(&paths, &path, &operation);
		}
	} while (!found && code_paths_take(&paths, &path));
	return found;
}

static bool add_restored(struct step *step, uint8_t number, struct term value, struct term cfa)
{
	if (value.kind == TERM_LOADED && value.base == cfa.base && value.offset < cfa.offset)
		step_add_saved(step, number, value.offset - cfa.offset);
	else if (value.kind != TERM_SUM || value.offset)
		return false;
	else if (value.base != number)
		step->saved[step->saved_count++] = (struct value_rule){ .target = number,
									.kind = VALUE_IS_REGISTER,
									.base = value.base };
	return true;
}

/* The stack is aligned at calls. If not, the path has run on into the next function. */
static bool is_aligned_with(struct term a, struct term b)
{
	return a.kind != TERM_SUM || b.kind != TERM_SUM || a.base != b.base ||
	       (a.offset - b.offset) % STACK_ALIGNMENT == 0;
}

/* From the registers as the function hands them back. */
static bool step_at_exit(const struct code_path *path, struct step *step)
{
	struct term cfa = path->registers[REGISTER_SP], link = path->registers[REGISTER_RETURN];

	if (cfa.kind != TERM_SUM || (cfa.base == REGISTER_SP && cfa.offset < 0))
		return false;
	if (!is_aligned_with(path->sp_at_call, cfa) ||
	    (link.kind == TERM_LOADED && link.base == REGISTER_SP && link.offset < 0))
		return false;
	step_begin(step, STEP_INFERRED, cfa.base, cfa.offset);
	if (!add_restored(step, REGISTER_RETURN, link, cfa))
		return false;
	for (unsigned int number = 0; number < UNWIND_REGISTER_COUNT; number++)
		if (REGISTERS_PRESERVED >> number & 1 &&
		    !add_restored(step, number, path->registers[number], cfa) &&
		    number == REGISTER_FP)
			return false;
	return true;
}

/* Of the call that ends where the path is. False if the function ends there too. */
static bool pass_call(struct code_paths *paths, struct code_path *path,
		      struct function_bounds bounds, bool trusts_callees)
{
	struct term sp = path->registers[REGISTER_SP], *first = &path->sp_at_call;
	size_t target;

	if (path->at > bounds.start && path->at <= bounds.end)
		return path->at < bounds.end;
	if (first->kind == TERM_SUM && is_aligned_with(*first, sp))
		return true;
	if (trusts_callees &&
	    arch_call_target((struct code){ paths->code, path->at, true }, &target) &&
	    surely_returns(paths->code, target, paths->budget))
		return true;
	if (first->kind == TERM_SUM)
		return false;
	*first = sp;
	return true;
}

static bool find_return(struct code code, struct function_bounds bounds, bool trusts_callees,
			struct step *step)
{
	size_t budget = INSTRUCTIONS_MOST;
	CLEANUP(code_paths_deinit)
	struct code_paths paths = { .code = code.bytes, .budget = &budget };
	struct code_path path = code_path_begin(code.pc);
	struct operation operation;

	if (code.returns) {
		code_path_forget_scratch(&path);
		if (!pass_call(&paths, &path, bounds, trusts_callees))
			return false;
	}
	do {
		while (code_paths_decode(&paths, &path, &operation)) {
			code_paths_run(&paths, &path, &operation);
			if (is_exit(&operation) && step_at_exit(&path, step))
				return true;
			if (operation.calls && pass_call(&paths, &path, bounds, trusts_callees))
				vec_push(&paths.after_calls, path);
			if (operation.calls || !goes_on(&operation))
				break;
		}
	} while (code_paths_take(&paths, &path));
	return false;
}

bool infer_step_from_return(struct code code, struct function_bounds bounds, struct step *step)
{
	return find_return(code, bounds, false, step);
}

/* Compilers and assembly may leave the stack unaligned for a callee that they know. That is tried
 * last, since a function that can return may also be one that aborts. */
bool infer_step(struct code code, struct function_bounds bounds, struct step *step)
{
	if (infer_step_from_return(code, bounds, step) ||
	    infer_step_from_entry(code, bounds, step) || find_return(code, bounds, true, step))
		return true;
	*step = (struct step){ .kind = STEP_UNKNOWN };
	return false;
}
