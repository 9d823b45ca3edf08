#include "record/bpf/teaching.h"

#include <sys/param.h>

#include "base/units.h"
#include "record/bpf/rule_table.h"

enum {
	UNSETTLED_MOST = 64,
	CLAIMS_MOST = 256
};

/* What a family has decided about one mapping. Once it is not shared, it never is again. */
struct claim {
	struct code_range range;
	bool shared;
};

struct family {
	struct lessons lessons;
	struct map members; /* the pupils' spaces, by their address */
	VEC(struct claim) claims;
	unsigned empty_checkpoints;
};

static void family_destroy(struct family *family)
{
	map_deinit(&family->lessons.withdrawn);
	map_deinit(&family->members);
	vec_deinit(&family->claims);
	free(family);
}

void teaching_deinit(struct teaching *teaching)
{
	map_for_each(slot, &teaching->families)
		family_destroy(slot->pointer);
	map_deinit(&teaching->families);
}

/* A family's rules stay in the table, so it is kept until a child that has not been met yet would
 * have been, and has had its code checked against the claims. */
void teaching_tidy(struct teaching *teaching)
{
	enum {
		EMPTY_CHECKPOINTS_MOST = 3
	};

	map_sweep(sweep, &teaching->families) {
		struct family *family = sweep.entry.pointer;

		family->empty_checkpoints =
			family->members.count ? 0 : family->empty_checkpoints + 1;
		if (family->empty_checkpoints > EMPTY_CHECKPOINTS_MOST) {
			map_remove(&teaching->families, sweep.entry.key);
			family_destroy(family);
		}
	}
}

static void note_withdrawn(void *context, uint64_t address, uint64_t rule)
{
	struct lessons *lessons = context;

	map_put(&lessons->withdrawn, address, rule);
}

/* Returns whether there were rules. */
static bool withdraw(struct teaching *teaching, struct lessons *lessons, struct code_range range)
{
	if (range.start >= lessons->end || range.end <= lessons->lowest)
		return false;
	if (teaching->now_ns > lessons->withdrawn_ns)
		map_deinit(&lessons->withdrawn);

	size_t known = lessons->withdrawn.count;

	rule_table_forget(teaching->table, lessons->token, range.start, range.end - range.start,
			  note_withdrawn, lessons);
	lessons->withdrawn_ns = clock_ns(CLOCK_MONOTONIC);
	return lessons->withdrawn.count > known;
}

/* Ends the sharing of code that the pupil does not have. Returns whether there were rules. */
static bool contest_claims(struct teaching *teaching, const struct pupil *pupil)
{
	bool any = false;

	if (!pupil->family)
		return false;
	vec_for_each(claim, &pupil->family->claims) {
		if (!claim->shared || !space_has_other_code(pupil->space, &claim->range))
			continue;
		claim->shared = false;
		any |= withdraw(teaching, &pupil->family->lessons, claim->range);
	}
	return any;
}

void teaching_mapped(struct teaching *teaching, struct pupil *pupil)
{
	contest_claims(teaching, pupil);
}

static bool is_unsettled(const struct pupil *pupil, uint64_t start, uint64_t end)
{
	vec_for_each(range, &pupil->unsettled)
		if (start >= range->start && end <= range->end)
			return true;
	return false;
}

void teaching_replaced(struct teaching *teaching, struct pupil *pupil, uint64_t start,
		       uint64_t size)
{
	struct code_range range = { start, .end = start + size };

	if (is_unsettled(pupil, range.start, range.end))
		return;

	bool had_shared = contest_claims(teaching, pupil);
	bool had_own = withdraw(teaching, &pupil->own, range);

	if ((had_shared || had_own) && pupil->unsettled.count < UNSETTLED_MOST)
		vec_push(&pupil->unsettled, range);
}

void pupil_leave(struct pupil *pupil)
{
	if (!pupil->family)
		return;
	map_remove(&pupil->family->members, (uintptr_t)pupil->space);
	map_deinit(&pupil->own.withdrawn);
	vec_deinit(&pupil->unsettled);
	*pupil = (struct pupil){ pupil->space, .former_token = pupil->own.token };
}

static void join(struct teaching *teaching, struct pupil *pupil, uint64_t token)
{
	if (pupil->family)
		map_remove(&pupil->family->members, (uintptr_t)pupil->space);
	pupil->family = map_get_pointer(&teaching->families, token);
	if (!pupil->family) {
		pupil->family = xcalloc(1, sizeof(*pupil->family));
		pupil->family->lessons = (struct lessons){ token, .lowest = UINT64_MAX };
		map_put_pointer(&teaching->families, token, pupil->family);
	}
	pupil->family->empty_checkpoints = 0;
	map_put_pointer(&pupil->family->members, (uintptr_t)pupil->space, pupil->space);
	teaching_mapped(teaching, pupil);
}

bool teaching_enrol(struct teaching *teaching, struct pupil *pupil, const struct raw_identity *task)
{
	/* The kernel reports an exec before the programs give the task its new tokens. */
	if (task->space == pupil->former_token)
		return false;

	bool is_new = task->space != pupil->own.token;

	if (is_new) {
		pupil_leave(pupil);
		pupil->own = (struct lessons){ task->space, .lowest = UINT64_MAX };
	}
	if (!pupil->family || pupil->family->lessons.token != task->family)
		join(teaching, pupil, task->family);
	return is_new;
}

static bool all_have(const struct family *family, const struct code_range *range)
{
	map_for_each(member, &family->members) {
		struct code_range theirs;

		/* One that was gone before it could be read has no say. */
		if (space_has_other_code(member->pointer, range) ||
		    (!space_is_empty(member->pointer) &&
		     !space_code_at(member->pointer, range->start, &theirs)))
			return false;
	}
	return true;
}

static bool is_shared(struct pupil *pupil, uint64_t address)
{
	struct family *family = pupil->family;
	struct code_range range;

	vec_for_each(claim, &family->claims)
		if (address >= claim->range.start && address < claim->range.end)
			return claim->shared;
	if (family->claims.count >= CLAIMS_MOST || !space_code_at(pupil->space, address, &range))
		return false;
	vec_push(&family->claims, (struct claim){ range, all_have(family, &range) });
	return family->claims.items[family->claims.count - 1].shared;
}

void teaching_teach(struct teaching *teaching, struct pupil *pupil,
		    const struct unwound_frame *frames, size_t count)
{
	for (size_t i = 0; pupil->family && i < count; i++) {
		uint64_t address = frames[i].address, rule = rule_pack(&frames[i].rule);

		if (!rule || is_unsettled(pupil, address, address + 1))
			continue;

		struct lessons *lessons =
			is_shared(pupil, address) ? &pupil->family->lessons : &pupil->own;

		rule_table_teach(teaching->table, lessons->token, address, rule);
		lessons->lowest = MIN(lessons->lowest, address);
		lessons->end = MAX(lessons->end, address + 1);
	}
}

static size_t trusted_frames(const struct lessons *lessons, struct space *space, uint64_t time_ns,
			     const uint64_t *addresses, size_t count)
{
	for (size_t i = 0; time_ns <= lessons->withdrawn_ns && i < count; i++) {
		uint64_t used = map_get(&lessons->withdrawn, addresses[i]);

		if (!used)
			continue;

		struct unwind_rule right = space_rule(space, addresses[i], i > 0);

		if (rule_pack(&right) != used)
			return i + 1;
	}
	return count;
}

size_t pupil_trusted_frames(const struct pupil *pupil, uint64_t time_ns, const uint64_t *addresses,
			    size_t count)
{
	if (pupil->family)
		count = trusted_frames(&pupil->family->lessons, pupil->space, time_ns, addresses,
				       count);
	return trusted_frames(&pupil->own, pupil->space, time_ns, addresses, count);
}
