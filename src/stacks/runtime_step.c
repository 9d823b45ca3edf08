#include "stacks/runtime_step.h"

#include "stacks/process/managed.h"

/* The copy's words of the stack, and the process's for all else. */
struct stack_memory {
	struct memory memory;
	struct stack_copy copy;
};

static bool read_memory(struct memory *memory, uint64_t address, void *bytes, size_t size)
{
	const struct stack_copy *copy = &((struct stack_memory *)memory)->copy;
	uint64_t word;

	if (size == sizeof(word) && stack_copy_read(copy, address, &word))
		return memcpy(bytes, &word, size);
	return copy->live->read(copy->live, address, bytes, size);
}

static void refresh(struct memory *memory, uint64_t address, size_t size)
{
	struct memory *live = ((struct stack_memory *)memory)->copy.live;

	live->refresh(live, address, size);
}

static void add_value(struct step *step, uint8_t target, uint64_t value, uint64_t cfa)
{
	step->saved[step->saved_count++] = (struct value_rule){ .target = target,
								.kind = VALUE_IS_CFA,
								.offset = (int64_t)(value - cfa) };
}

bool runtime_step(struct space *space, const struct frame_state *state, bool returns,
		  struct step *step)
{
	const struct managed *managed = state->copy->live ? space_managed(space) : NULL;

	if (!managed || !managed->reader->step_out)
		return false;

	const uint64_t *registers = state->registers;
	struct stack_memory memory = { { .read = read_memory,
					 .refresh = refresh,
					 .event_ns = state->copy->live->event_ns },
				       *state->copy };
	struct native_frame frame = { .address = registers[REGISTER_PC] - returns,
				      .sp = registers[REGISTER_SP],
				      .fp = registers[REGISTER_FP] };

	memory.copy.read_more = NULL;

	enum generated_step result = managed->reader->step_out(
		managed->state, &memory.memory, returns ? NULL : (const __u64 *)registers, &frame);

	/* It holds for this one frame, so it has no rule to teach. */
	step_begin(step, result == GENERATED_LEFT ? STEP_EXACT : STEP_UNKNOWN, REGISTER_SP,
		   (int64_t)(frame.sp - registers[REGISTER_SP]));
	add_value(step, REGISTER_RETURN, frame.address, frame.sp);
	add_value(step, REGISTER_FP, frame.fp, frame.sp);
	return result != GENERATED_ELSEWHERE;
}
