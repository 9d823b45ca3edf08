#include "stacks/unwind/go_stacks.h"

enum {
	/* What the functions that switch reserve on the system stack, with alignment. */
	SWITCH_FRAME_MOST = 72,
	/* Where cgocallback keeps the system stack's earlier pointer. */
	CALLBACK_SLOT = ARCH_HAS_LINK_REGISTER ? 16 : 0
};

/* Called on the system stack, asmcgocall stays there. It notes "no goroutine" and its own sp. */
static bool find_unswitched_sp(const struct frame_state *state, uint64_t *found)
{
	static const struct {
		uint8_t reserved, g_slot, sp_slot;
	} layouts[] = {
#ifdef __x86_64__
		{ 16, 8, 0 }, { 64, 48, 40 }, /* in older versions */
#else
		{ 16, 0, 8 },
#endif
	};
	uint64_t sp = state->registers[REGISTER_SP], g = 0;

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (stack_copy_read(state->copy, sp + layouts[i].g_slot, &g) && !g &&
		    stack_copy_read(state->copy, sp + layouts[i].sp_slot, found) &&
		    ((*found - layouts[i].reserved) & -16ULL) == sp)
			return true;
	return false;
}

static enum go_move leave_callback(struct go_stacks *go, struct frame_state *state,
				   const struct step *step)
{
	go->goroutine_sp = state->registers[REGISTER_SP] + step->cfa.offset;
	frame_state_set(state, REGISTER_SP, go->system_sp);
	return stack_copy_read(state->copy, go->system_sp + CALLBACK_SLOT, &go->system_sp)
		       ? GO_MOVE_TO_FRAME
		       : GO_MOVE_FAILED;
}

enum go_move go_stacks_cross(struct go_stacks *go, struct frame_state *state,
			     const struct step *step, bool returns)
{
	uint64_t sp = state->registers[REGISTER_SP], unswitched;
	bool on_goroutine = sp >= go->goroutine_low && sp < go->goroutine_high;

	if (!go->system_sp)
		return GO_MOVE_FAILED;
	if (step->kind == STEP_GO_CALLBACK)
		return on_goroutine ? leave_callback(go, state, step) : GO_MOVE_TO_FRAME;
	if (on_goroutine)
		return GO_MOVE_TO_FRAME;
	if (sp != go->system_sp && find_unswitched_sp(state, &unswitched)) {
		frame_state_set(state, REGISTER_SP, unswitched);
		return GO_MOVE_TO_FRAME;
	}
	if (go->system_sp - sp > SWITCH_FRAME_MOST)
		return returns ? GO_MOVE_FAILED : GO_MOVE_TO_FRAME;
	if (!go->goroutine_sp)
		return GO_MOVE_OUTERMOST;
	frame_state_set(state, REGISTER_SP, go->goroutine_sp);
	if (step->kind == STEP_GO_SWITCH)
		return GO_MOVE_TO_FRAME;
	frame_state_set(state, REGISTER_RETURN, go->saved_link);
	frame_state_set(state, REGISTER_PC, go->saved_pc);
	return GO_MOVE_TO_CALLER;
}
