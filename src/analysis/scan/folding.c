#include "analysis/scan/folding.h"

#include "runtime/runtime.h"
#include "store/schema.h"

struct folded_stack {
	stack_id shown;
	stack_id as_caller; /* what is left of it under a managed frame */
	bool has_managed_frames;
	bool lost_innermost;
};

void folding_deinit(struct folding *folding)
{
	map_deinit(&folding->places);
	vec_deinit(&folding->stacks);
}

/* A runtime's file also holds code that is classified as another's, such as C++ templates. */
static bool belongs_to_interpreter(const struct catalog *catalog, const struct frame *frame)
{
	const char *path = catalog_string(catalog, catalog_module(catalog, frame->module)->path);

	if (frame->kind == FRAME_MARKER || frame->traits.layer == LAYER_SYSTEM)
		return false;
	return runtime_info(frame->traits.runtime)->modules || runtime_of_module(basename(path));
}

static bool only_runs_function(const struct frame *frame, const struct folded_stack *caller)
{
	if (frame->traits.primitive)
		return false;
	if (frame->traits.role)
		return frame->traits.role == ROLE_INTERPRETER;
	return (frame->unnamed && frame->kind == FRAME_USER) ||
	       (frame->inlined && caller->lost_innermost);
}

static struct folded_stack fold_frame(struct catalog *catalog, stack_id id,
				      const struct folded_stack *caller)
{
	frame_id innermost = catalog_stack(catalog, id).frame;
	const struct frame *frame = catalog_frame(catalog, innermost);
	bool is_managed = frame->kind == FRAME_MANAGED;
	bool is_own = !is_managed && belongs_to_interpreter(catalog, frame);
	struct folded_stack folded = *caller;

	if (!is_own)
		folded.as_caller = catalog_add_stack(catalog, caller->as_caller, innermost);
	folded.has_managed_frames |= is_managed;
	folded.lost_innermost = is_own && only_runs_function(frame, caller);
	if (is_managed)
		folded.shown = folded.as_caller;
	else if (!folded.has_managed_frames)
		folded.shown = id;
	else if (!folded.lost_innermost)
		folded.shown = catalog_add_stack(catalog, caller->shown, innermost);
	return folded;
}

static stack_id fold_stack(struct folding *folding, stack_id id)
{
	VEC(stack_id) missing = { 0 };
	uint64_t place = 0;

	for (; id && !(place = map_get(&folding->places, id));
	     id = catalog_stack(folding->catalog, id).caller)
		vec_push(&missing, id);

	struct folded_stack folded =
		place ? folding->stacks.items[place - 1] : (struct folded_stack){ 0 };

	while (missing.count) {
		id = missing.items[--missing.count];
		folded = fold_frame(folding->catalog, id, &folded);
		vec_push(&folding->stacks, folded);
		map_put(&folding->places, id, folding->stacks.count);
	}
	vec_deinit(&missing);
	return folded.shown;
}

const struct record *folding_apply(struct folding *folding, const struct record *record,
				   struct record *copy)
{
	for (uint32_t count = catalog_counts(folding->catalog).frames;
	     folding->frames_seen < count;)
		folding->has_managed_frames |=
			catalog_frame(folding->catalog, folding->frames_seen++)->kind ==
			FRAME_MANAGED;
	if (!folding->has_managed_frames)
		return record;

	const struct schema *schema = schema_of(record->type);

	*copy = *record;
	for (const struct field *field = schema->fields; field < schema->end; field++)
		for (size_t i = 0; field->kind == FIELD_STACK && i < field->count; i++)
			field_set(field, copy, i, fold_stack(folding, field_get(field, record, i)));
	return copy;
}
