/* Samples parked goroutines. A server may have thousands that sleep and a few that work, so those
 * that have run lately are visited at each round, and the others in turn. A visit stands for the
 * time since the one before, which is fixed before it is known what it finds, so the sums are
 * unbiased. */
#include "base/units.h"
#include "record/tasks/go_list.h"

/* After this long without running, an active goroutine may give up its place. */
#define RESTING_NS (2 * NS_PER_S)

enum {
	ACTIVE_MOST = 64,
	OTHERS_PER_ROUND = 256,
	NEW_PER_ROUND = 2048,
};

struct go_sampler {
	struct go_process go;
	struct go_list list;
	size_t met;           /* the slots before this have had a visit */
	size_t turns_taken;   /* in all */
	size_t turn;          /* the next of the others */
	uint64_t first_count; /* of the runtime's list, when sampling began */
	VEC(uint32_t) active;
	size_t next_place; /* in `active`, to be given up */
	go_slot_vec chosen;
};

static void *create(const struct task_round *round, const struct region *code)
{
	struct go_sampler *sampler = xcalloc(1, sizeof(*sampler));

	(void)round;
	go_process_init(&sampler->go, code);
	return sampler;
}

static void destroy(void *state)
{
	struct go_sampler *sampler = state;

	go_process_deinit(&sampler->go);
	vec_deinit(&sampler->list.slots);
	vec_deinit(&sampler->active);
	vec_deinit(&sampler->chosen);
	free(sampler);
}

static void tally(const struct go_sampler *sampler, struct go_slot *slot,
		  const struct task_round *round)
{
	uint64_t from_ns = MIN(MAX(slot->tallied_ns, round->from_ns), round->now_ns);

	slot->wait.dormant = !slot->changed_ns && slot->index < sampler->first_count;
	task_tally_add(round->tally, &slot->wait,
		       (round->now_ns - from_ns) << sampler->list.thinning);
	slot->tallied_ns = round->now_ns;
}

static void start_over(struct go_sampler *sampler, const struct task_round *round)
{
	sampler->met = FIRST_WHERE(slot, &sampler->list.slots, !slot->signature);
	sampler->active.count = 0;
	vec_for_each(slot, &sampler->list.slots)
		slot->is_active = false;
	notes_give(round->notes,
		   "a process has had more than 65,536 goroutines, so a random part of "
		   "them is sampled and stands for all");
}

static void choose(struct go_sampler *sampler, size_t most_others)
{
	struct go_slot *slots = sampler->list.slots.items;

	sampler->chosen.count = 0;
	vec_for_each(index, &sampler->active)
		vec_push(&sampler->chosen, &slots[*index]);
	for (size_t passed = 0, others = 0; passed < sampler->met && others < most_others;
	     passed++, sampler->turns_taken++) {
		sampler->turn = (sampler->turn + 1) % sampler->met;
		if (slots[sampler->turn].is_active)
			continue;
		vec_push(&sampler->chosen, &slots[sampler->turn]);
		others++;
	}
	for (size_t i = 0; i < NEW_PER_ROUND && sampler->met < sampler->list.slots.count; i++)
		vec_push(&sampler->chosen, &slots[sampler->met++]);
}

static void make_active(struct go_sampler *sampler, struct go_slot *slot, uint64_t now_ns)
{
	struct go_slot *slots = sampler->list.slots.items;
	uint32_t *place;

	if (sampler->active.count < ACTIVE_MOST) {
		place = vec_add(&sampler->active);
	} else {
		place = &sampler->active.items[sampler->next_place++ % ACTIVE_MOST];
		if (now_ns - slots[*place].changed_ns < RESTING_NS)
			return;
		slots[*place].is_active = false;
	}
	*place = slot - slots;
	slot->is_active = true;
}

static enum task_outcome sample(void *state, const struct task_round *round)
{
	struct go_sampler *sampler = state;
	struct go_list *list = &sampler->list;
	enum go_readiness readiness = go_process_prepare(&sampler->go, round);

	if (readiness != GO_READY)
		return readiness == GO_STARTING ? TASKS_SAMPLED : TASKS_NONE;
	if (!list->count && go_list_visit(list, &sampler->go, round, &sampler->chosen))
		sampler->first_count = list->count;
	if (go_list_extend(list, &sampler->go, round))
		start_over(sampler, round);

	size_t met = sampler->met;
	/* Each is visited twice in haste, which tells the active ones from the start. */
	bool meets_many = list->slots.count - met > ACTIVE_MOST || !met ||
			  sampler->turns_taken < MIN(sampler->first_count, met);

	choose(sampler, !meets_many               ? OTHERS_PER_ROUND
			: met < list->slots.count ? 0
						  : NEW_PER_ROUND);
	if (!go_list_visit(list, &sampler->go, round, &sampler->chosen))
		return TASKS_NONE;
	vec_for_each(slot, &sampler->chosen) {
		if (!meets_many && *slot >= list->slots.items + met)
			(*slot)->changed_ns = round->now_ns;
		tally(sampler, *slot, round);
		if ((*slot)->changed_ns == round->now_ns && !(*slot)->is_active)
			make_active(sampler, *slot, round->now_ns);
	}
	return meets_many && sampler->met ? TASKS_MET : TASKS_SAMPLED;
}

static void settle(void *state, const struct task_round *round)
{
	struct go_sampler *sampler = state;

	vec_for_each(slot, &sampler->list.slots)
		tally(sampler, slot, round);
}

static void migrate(void *state, const struct migration *migration)
{
	struct go_sampler *sampler = state;

	go_process_forget_stacks(&sampler->go);
	vec_for_each(slot, &sampler->list.slots)
		migrate_stack(migration, &slot->wait.stack);
}

const struct task_source goroutine_source = {
	.kind = TASK_GOROUTINE,
	.runtime = RUNTIME_GO,
	.create = create,
	.destroy = destroy,
	.sample = sample,
	.settle = settle,
	.migrate = migrate,
};
