#include "stacks/unwind/code_paths.h"

enum {
	OFFSET_MOST = 1 << 28
};

void code_paths_deinit(struct code_paths *paths)
{
	vec_deinit(&paths->pending);
	vec_deinit(&paths->after_calls);
	map_deinit(&paths->visited);
}

struct code_path code_path_begin(size_t at)
{
	struct code_path path = { .at = at };

	for (size_t number = 0; number < UNWIND_REGISTER_COUNT; number++)
		path.registers[number] =
			(struct term){ .kind = TERM_SUM, .base = number, .offset = 0 };
	return path;
}

bool code_paths_take(struct code_paths *paths, struct code_path *path)
{
	if (!paths->pending.count)
		while (paths->after_calls.count)
			vec_push(&paths->pending,
				 paths->after_calls.items[--paths->after_calls.count]);
	if (!paths->pending.count || !*paths->budget)
		return false;
	*path = paths->pending.items[--paths->pending.count];
	return true;
}

bool code_paths_decode(struct code_paths *paths, const struct code_path *path,
		       struct operation *operation)
{
	if (!*paths->budget || path->at >= paths->code.size ||
	    map_get(&paths->visited, path->at + 1))
		return false;
	--*paths->budget;
	map_put(&paths->visited, path->at + 1, true);
	return operation_decode(bytes_from(paths->code, path->at), operation) && !operation->traps;
}

static struct term plus(struct term term, int64_t offset)
{
	offset += term.offset;
	if ((term.kind == TERM_LOADED && offset != term.offset) || labs(offset) > OFFSET_MOST)
		return (struct term){ 0 };
	term.offset = (int32_t)offset;
	return term;
}

static size_t find_slot(const struct code_path *path, struct term address)
{
	size_t i = 0;

	while (i < path->slot_count && (path->slots[i].address.base != address.base ||
					path->slots[i].address.offset != address.offset))
		i++;
	return i;
}

struct term code_path_slot_of(const struct code_path *path, unsigned int number)
{
	for (size_t i = 0; i < path->slot_count; i++)
		if (term_is_initial(path->slots[i].value, number))
			return path->slots[i].address;
	return (struct term){ 0 };
}

static struct term load(const struct code_path *path, struct term address)
{
	size_t i = find_slot(path, address);

	if (address.kind != TERM_SUM)
		return (struct term){ 0 };
	return i < path->slot_count ? path->slots[i].value
				    : (struct term){ .kind = TERM_LOADED,
						     .base = address.base,
						     .offset = address.offset };
}

static void store(struct code_path *path, struct term address, struct term value, bool is_kept)
{
	size_t i = find_slot(path, address);

	if (address.kind != TERM_SUM || i == ARRAY_SIZE(path->slots) ||
	    (i == path->slot_count && !is_kept))
		return;
	path->slots[i].address = address;
	path->slots[i].value = value;
	path->slot_count += i == path->slot_count;
}

/* What the caller had, which after a tail call has been through the stack once, or a saved sp. */
static bool may_matter(struct term value, unsigned int number)
{
	bool is_given_back = number == REGISTER_RETURN || REGISTERS_PRESERVED >> number & 1;

	return term_is_initial(value, number) ||
	       (value.kind == TERM_SUM && value.base == REGISTER_SP) ||
	       (value.kind == TERM_LOADED && is_given_back &&
		(value.base == REGISTER_SP || value.base == REGISTER_FP));
}

static void apply(struct code_path *path, const struct effect *effect)
{
	struct term *reg = &path->registers[effect->reg], base = path->registers[effect->base];
	struct term other = path->registers[(uint32_t)effect->offset % UNWIND_REGISTER_COUNT];

	switch (effect->kind) {
	case EFFECT_SET:
		*reg = plus(base, effect->offset);
		break;
	case EFFECT_SET_NUMBER:
		*reg = plus((struct term){ .kind = TERM_NUMBER }, effect->offset);
		break;
	case EFFECT_ADD:
	case EFFECT_SUBTRACT:
		*reg = other.kind != TERM_NUMBER
			       ? (struct term){ 0 }
			       : plus(base,
				      effect->kind == EFFECT_ADD ? other.offset : -other.offset);
		break;
	case EFFECT_LOAD:
		*reg = load(path, plus(base, effect->offset));
		break;
	case EFFECT_STORE:
		/* Those through other pointers cannot touch what a frame has saved. */
		if (effect->base == REGISTER_SP || effect->base == REGISTER_FP)
			store(path, plus(base, effect->offset), *reg,
			      may_matter(*reg, effect->reg));
	}
}

void code_path_forget_scratch(struct code_path *path)
{
	for (size_t number = 0; number < UNWIND_REGISTER_COUNT; number++)
		if (number != REGISTER_SP && !(REGISTERS_PRESERVED >> number & 1))
			path->registers[number] = (struct term){ 0 };
}

void code_paths_run(struct code_paths *paths, struct code_path *path,
		    const struct operation *operation)
{
	size_t next = path->at + operation->size;

	for (size_t i = 0; i < operation->effect_count; i++)
		apply(path, &operation->effects[i]);
	for (uint32_t rest = operation->overwritten; rest; rest &= rest - 1)
		path->registers[__builtin_ctz(rest)] = (struct term){ 0 };
	if (operation->calls) {
		code_path_forget_scratch(path);
		path->has_called = true;
	}
	path->at += operation->distance;
	if (operation->flow == FLOW_BRANCH)
		vec_push(&paths->pending, *path);
	if (operation->flow != FLOW_JUMP)
		path->at = next;
}
