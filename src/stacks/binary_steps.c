#include "stacks/binary_steps.h"

#include "stacks/unwind/module_steps.h"

static bool has_expression(const struct value_rule *rule)
{
	return rule->kind >= VALUE_AT_EXPRESSION;
}

static struct value_rule *nth_rule(struct step *step, size_t index)
{
	return index < step->saved_count ? &step->saved[index] : &step->cfa;
}

/* The step without the unused end of `saved`, and then its expressions. */
static void step_job(struct module_file *module, struct bytes request, struct message *reply)
{
	struct step step;

	module_step(module, bytes_number(request, 0, 8), bytes_number(request, 8, 8), &step);
	message_add(reply, &step, (char *)&step.saved[step.saved_count] - (char *)&step);
	for (size_t i = 0; i <= step.saved_count; i++) {
		const struct value_rule *rule = nth_rule(&step, i);

		if (has_expression(rule))
			message_add(reply, rule->ops, rule->op_count * sizeof(Dwarf_Op));
	}
}

static bool take_step(struct bytes reply, struct step *step)
{
	for (size_t flag = offsetof(struct step, kind) + 1;
	     flag < offsetof(struct step, saved_count); flag++)
		if (bytes_number(reply, flag, 1) > true)
			return false;
	if (!bytes_take(&reply, step, offsetof(struct step, saved)) ||
	    step->saved_count > ARRAY_SIZE(step->saved) ||
	    !bytes_take(&reply, step->saved, step->saved_count * sizeof(step->saved[0])))
		return false;
	for (size_t i = 0; i <= step->saved_count; i++) {
		struct value_rule *rule = nth_rule(step, i);
		size_t size = has_expression(rule) ? rule->op_count * sizeof(Dwarf_Op) : 0;

		if (rule->target > REGISTER_PC || rule->base > REGISTER_PC || size > reply.size)
			return false;
		if (has_expression(rule))
			rule->ops = (const Dwarf_Op *)reply.data;
		reply = bytes_from(reply, size);
	}
	return true;
}

void binary_step(struct binary *binary, const struct root *root, uint64_t pc, bool returns,
		 struct step *step)
{
	uint64_t request[] = { pc, returns };

	if (!take_step(binary_ask(binary, root, step_job, BYTES_OF(request)), step))
		*step = (struct step){ .kind = STEP_UNKNOWN };
	step->rule = step_simplify(step);
}

static void no_return_job(struct module_file *module, struct bytes request, struct message *reply)
{
	struct code code = module_code(module, bytes_number(request, 0, 8), true);
	struct step unused;

	if (!arch_follows_call(code) && !arch_trampoline_step(code, &unused))
		message_extend(reply, 1);
}

bool binary_may_return_to(struct binary *binary, uint64_t pc)
{
	return !binary_ask(binary, NULL, no_return_job, BYTES_OF(pc)).size;
}
