#include "record/tasks/go_list.h"

#include <errno.h>

#include "stacks/process/excerpts.h"
#include "stacks/process/space_private.h"

enum {
	GOROUTINES_MOST = 1 << 26,
	SLOTS_MOST = 1 << 16,
	ENTRIES_PER_READ = 1 << 14,
	STACK_BYTES_MOST = 64 << 10,
	/* It may have run, and parked deeper, by the time that its stack is read. */
	STACK_MARGIN = 1024,
	/* The runtime makes them side by side, and one read costs much less than many. */
	NEIGHBOUR_DISTANCE = 1024,
	NEIGHBOURS_MOST = 64,
	NO_SIGNATURE = 2, /* all are odd */
};

static bool is_kept(const struct go_list *list, uint64_t index)
{
	/* By a hash, since programs start their goroutines in patterns. */
	return !(hash_mix(0, index) & ((1ULL << list->thinning) - 1));
}

static void thin(struct go_list *list)
{
	size_t kept = 0;

	list->thinning++;
	vec_for_each(slot, &list->slots)
		if (is_kept(list, slot->index))
			list->slots.items[kept++] = *slot;
	list->slots.count = kept;
}

bool go_list_extend(struct go_list *list, const struct go_process *go,
		    const struct task_round *round)
{
	const struct space *space = round->process->space;
	unsigned thinning = list->thinning;

	if (list->listed >= list->count)
		return false;

	size_t count = MIN(list->count - list->listed, ENTRIES_PER_READ);
	AUTO_FREE uint64_t *entries = xcalloc(count, sizeof(*entries));
	uint64_t address;

	/* A list that has moved may have been freed. */
	if (space_read(space, list->address + list->listed * sizeof(*entries), entries,
		       count * sizeof(*entries)) ||
	    space_read(space, go->layout.list_address, &address, sizeof(address)) ||
	    address != list->address)
		return false;
	while (list->count >> list->thinning > SLOTS_MOST)
		thin(list);
	for (size_t i = 0; i < count; i++, list->listed++)
		if (is_kept(list, list->listed))
			vec_push(&list->slots, (struct go_slot){ .g = entries[i],
								 .tallied_ns = round->previous_ns,
								 .index = list->listed });
	return list->thinning != thinning;
}

/* A `g` alone, or with its stack and then the `g` again, to show that it did not run meanwhile. */
struct look {
	struct go_slot *slot;
	uint64_t from, size; /* of the stack */
	size_t neighbours;   /* the looks after it whose `g` comes in the same read */
};

typedef VEC(struct look) look_vec;

struct visit {
	struct go_list *list;
	struct go_process *go;
	const struct task_round *round;
	look_vec *next; /* the looks that are still needed; NULL in the last pass */
	bool is_gone;
	uint64_t count; /* of the list */
	/* Of the look at hand. */
	size_t pieces;
	struct goroutine before;
	VEC(uint8_t) stack;
};

static struct goroutine parse(const struct visit *visit, const struct excerpt *excerpt, uint64_t g)
{
	struct bytes bytes = { .data = excerpt->bytes, .size = excerpt->size };
	struct goroutine goroutine;

	if (!excerpt_is_whole(excerpt) ||
	    !goroutine_parse(&goroutine, &visit->go->layout,
			     bytes_from(bytes, g - excerpt->address), g))
		return (struct goroutine){ .signature = 1 };
	return goroutine;
}

static void take_list_word(struct visit *visit, const struct excerpt *excerpt)
{
	visit->is_gone |= excerpt->errnum && excerpt->errnum != EBUSY;
	if (!excerpt_is_whole(excerpt))
		return;

	uint64_t word =
		bytes_number((struct bytes){ .data = excerpt->bytes, .size = excerpt->size }, 0, 8);

	/* In this order, the address is of a list with at least that many entries. */
	if (excerpt->address == visit->go->layout.count_address) {
		visit->count = MIN(word, GOROUTINES_MOST);
	} else {
		visit->list->count = visit->count;
		visit->list->address = word;
	}
}

static void note_stack(struct go_slot *slot, const struct goroutine *seen)
{
	uint64_t low = MIN(seen->stack_low, seen->stack_high);
	uint64_t sp = seen->sp >= low ? MIN(seen->sp, seen->stack_high) : seen->stack_high;

	slot->stack_from = sp - MIN(sp - low, STACK_MARGIN);
	slot->stack_size = MIN(seen->stack_high - slot->stack_from, STACK_BYTES_MOST);
}

/* The stack of a parked goroutine, if the look has all of it as it was at one time. */
static struct bytes stack_seen(const struct visit *visit, const struct look *look,
			       const struct goroutine *after)
{
	const struct goroutine *before = &visit->before;

	if (after->signature != before->signature || after->sp != before->sp ||
	    (look->from + look->size < before->stack_high && look->size < STACK_BYTES_MOST))
		return (struct bytes){ 0 };
	return bytes_slice((struct bytes){ .data = visit->stack.items, .size = visit->stack.count },
			   before->sp - look->from, before->stack_high - before->sp);
}

static void finish_look(struct visit *visit, const struct look *look, const struct goroutine *after)
{
	const struct goroutine *seen = &visit->before;
	struct go_slot *slot = look->slot;
	struct bytes stack = stack_seen(visit, look, after);

	if (seen->signature == slot->signature)
		return;
	if (slot->signature && visit->next)
		slot->changed_ns = visit->round->now_ns;
	slot->wait = (struct task_wait){ 0 };
	note_stack(slot, seen);
	/* After a `g` alone, even if it runs: the next look is the sample. Short waits would be
	 * missed if they had to be seen twice. */
	if (look->size ? !seen->is_parked || stack.size : !slot->stack_size) {
		slot->signature = seen->signature;
		if (seen->is_parked)
			slot->wait = go_process_wait(visit->go, visit->round, seen, stack);
		return;
	}
	slot->signature = NO_SIGNATURE;
	if (visit->next) {
		vec_push(visit->next, (struct look){ .slot = slot,
						     .from = slot->stack_from,
						     .size = slot->stack_size });
		return;
	}
	slot->wait.stack = catalog_add_marker(visit->round->frames->feed->catalog, 0, MARKER_LOST);
	slot->wait.reason = REASON_OTHER;
}

static void take(void *context, const struct excerpt *excerpt)
{
	struct visit *visit = context;
	const struct look *look = excerpt->subject;

	if (!look) {
		take_list_word(visit, excerpt);
		return;
	}

	size_t piece = look->size ? visit->pieces++ % 3 : 0;

	if (piece == 1) {
		visit->stack.count = excerpt_is_whole(excerpt) ? excerpt->size : 0;
		vec_reserve(&visit->stack, visit->stack.count);
		if (visit->stack.count)
			memcpy(visit->stack.items, excerpt->bytes, visit->stack.count);
		return;
	}
	for (const struct look *last = look + look->neighbours; look <= last; look++) {
		struct goroutine seen = parse(visit, excerpt, look->slot->g);

		if (!piece) {
			visit->before = seen;
			visit->stack.count = 0;
		}
		if (!excerpt->errnum && (piece || !look->size))
			finish_look(visit, look, &seen);
	}
}

static void ask(struct excerpts *excerpts, uint64_t address, size_t size, const void *subject)
{
	const struct proc *proc = &((struct visit *)excerpts->context)->round->process->space->proc;

	excerpts_ask(excerpts, (struct excerpt){ .pid = proc->pid,
						 .tid = proc->id,
						 .address = address,
						 .size = size,
						 .subject = subject });
}

static void take_looks(struct excerpts *excerpts, look_vec *looks, size_t g_size)
{
	vec_for_each(look, looks) {
		struct look *last = look;

		while (!look->size && last + 1 < looks->items + looks->count && !last[1].size &&
		       last[1].slot->g - last->slot->g <= NEIGHBOUR_DISTANCE &&
		       last - look < NEIGHBOURS_MOST)
			last++;
		look->neighbours = last - look;
		ask(excerpts, look->slot->g, last->slot->g - look->slot->g + g_size, look);
		look = last;
		if (!look->size)
			continue;
		ask(excerpts, look->from, look->size, look);
		ask(excerpts, look->slot->g, g_size, look);
	}
	excerpts_finish(excerpts);
	vec_deinit(looks);
}

bool go_list_visit(struct go_list *list, struct go_process *go, const struct task_round *round,
		   const go_slot_vec *slots)
{
	look_vec first = { 0 }, second = { 0 };
	struct visit visit = { .list = list, .go = go, .round = round, .next = &second };
	struct excerpts excerpts = { .take = take, .context = &visit };

	/* A call to the helper costs more than the stacks of those that have most likely run. */
	vec_for_each(slot, slots)
		vec_push(&first,
			 (struct look){ .slot = *slot,
					.from = (*slot)->stack_from,
					.size = (*slot)->is_active ? (*slot)->stack_size : 0 });
	ask(&excerpts, go->layout.count_address, sizeof(uint64_t), NULL);
	ask(&excerpts, go->layout.list_address, sizeof(uint64_t), NULL);
	take_looks(&excerpts, &first, go->layout.size);
	visit.next = NULL;
	take_looks(&excerpts, &second, go->layout.size);
	vec_deinit(&visit.stack);
	return !visit.is_gone;
}
