#include "record/bpf/unwind_cache.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/units.h"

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
	struct rule_set rule_set;
	struct map members; /* the processes' spaces, by their address */
	VEC(struct claim) claims;
	unsigned empty_checkpoints;
};

static void family_destroy(struct family *family)
{
	map_deinit(&family->rule_set.withdrawn);
	map_deinit(&family->members);
	vec_deinit(&family->claims);
	free(family);
}

void unwind_cache_deinit(struct unwind_cache *cache)
{
	map_for_each(slot, &cache->families)
		family_destroy(slot->pointer);
	map_deinit(&cache->families);
}

/* A family's rules stay in the table, so it is kept until a child that has not been met yet would
 * have been, and has had its code checked against the claims. */
void unwind_cache_tidy(struct unwind_cache *cache)
{
	enum {
		EMPTY_CHECKPOINTS_MOST = 3
	};

	map_sweep(sweep, &cache->families) {
		struct family *family = sweep.entry.pointer;

		family->empty_checkpoints =
			family->members.count ? 0 : family->empty_checkpoints + 1;
		if (family->empty_checkpoints > EMPTY_CHECKPOINTS_MOST) {
			map_remove(&cache->families, sweep.entry.key);
			family_destroy(family);
		}
	}
}

static void note_withdrawn(void *context, uint64_t address, uint64_t rule)
{
	struct rule_set *rule_set = context;

	map_put(&rule_set->withdrawn, address, rule);
}

/* Returns whether there were rules. */
static bool withdraw(struct unwind_cache *cache, struct rule_set *rule_set, struct code_range range)
{
	if (range.start >= rule_set->end || range.end <= rule_set->lowest)
		return false;
	if (cache->now_ns > rule_set->withdrawn_ns)
		map_deinit(&rule_set->withdrawn);

	size_t known = rule_set->withdrawn.count;

	rule_table_forget(cache->table, rule_set->token, range.start, range.end - range.start,
			  note_withdrawn, rule_set);
	rule_set->withdrawn_ns = clock_ns(CLOCK_MONOTONIC);
	return rule_set->withdrawn.count > known;
}

/* Ends the sharing of code that the process does not have. Returns whether there were rules.
 */
static bool contest_claims(struct unwind_cache *cache, const struct process_rules *rules)
{
	bool any = false;

	if (!rules->family)
		return false;
	vec_for_each(claim, &rules->family->claims) {
		if (!claim->shared || !space_has_other_code(rules->space, &claim->range))
			continue;
		claim->shared = false;
		any |= withdraw(cache, &rules->family->rule_set, claim->range);
	}
	return any;
}

void unwind_cache_mapped(struct unwind_cache *cache, struct process_rules *rules)
{
	contest_claims(cache, rules);
}

static bool is_unsettled(const struct process_rules *rules, uint64_t start, uint64_t end)
{
	vec_for_each(range, &rules->unsettled)
		if (start >= range->start && end <= range->end)
			return true;
	return false;
}

void unwind_cache_replaced(struct unwind_cache *cache, struct process_rules *rules, uint64_t start,
			   uint64_t size)
{
	struct code_range range = { start, .end = start + size };

	if (is_unsettled(rules, range.start, range.end))
		return;

	bool had_shared = contest_claims(cache, rules);
	bool had_own = withdraw(cache, &rules->own, range);

	if ((had_shared || had_own) && rules->unsettled.count < UNSETTLED_MOST)
		vec_push(&rules->unsettled, range);
}

void process_rules_leave(struct process_rules *rules)
{
	if (!rules->family)
		return;
	map_remove(&rules->family->members, (uintptr_t)rules->space);
	map_deinit(&rules->own.withdrawn);
	vec_deinit(&rules->unsettled);
	*rules = (struct process_rules){ .space = rules->space, .former_token = rules->own.token };
}

static void join(struct unwind_cache *cache, struct process_rules *rules, uint64_t token)
{
	if (rules->family)
		map_remove(&rules->family->members, (uintptr_t)rules->space);
	rules->family = map_get_pointer(&cache->families, token);
	if (!rules->family) {
		rules->family = xcalloc(1, sizeof(*rules->family));
		rules->family->rule_set = (struct rule_set){ .token = token, .lowest = UINT64_MAX };
		map_put_pointer(&cache->families, token, rules->family);
	}
	rules->family->empty_checkpoints = 0;
	map_put_pointer(&rules->family->members, (uintptr_t)rules->space, rules->space);
	unwind_cache_mapped(cache, rules);
}

bool unwind_cache_add_process(struct unwind_cache *cache, struct process_rules *rules,
			      const struct raw_identity *task)
{
	/* The kernel reports an exec before the programs give the task its new tokens. */
	if (task->space == rules->former_token)
		return false;

	bool is_new = task->space != rules->own.token;

	if (is_new) {
		process_rules_leave(rules);
		rules->own = (struct rule_set){ .token = task->space, .lowest = UINT64_MAX };
	}
	if (!rules->family || rules->family->rule_set.token != task->family)
		join(cache, rules, task->family);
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

static bool is_shared(struct process_rules *rules, uint64_t address)
{
	struct family *family = rules->family;
	struct code_range range;

	vec_for_each(claim, &family->claims)
		if (address >= claim->range.start && address < claim->range.end)
			return claim->shared;
	if (family->claims.count >= CLAIMS_MOST || !space_code_at(rules->space, address, &range))
		return false;
	vec_push(&family->claims, (struct claim){ range, all_have(family, &range) });
	return family->claims.items[family->claims.count - 1].shared;
}

void unwind_cache_add(struct unwind_cache *cache, struct process_rules *rules,
		      const struct unwound_frame *frames, size_t count)
{
	for (size_t i = 0; rules->family && i < count; i++) {
		uint64_t address = frames[i].address, rule = rule_pack(&frames[i].rule);

		if (!rule || is_unsettled(rules, address, address + 1))
			continue;

		struct rule_set *rule_set =
			is_shared(rules, address) ? &rules->family->rule_set : &rules->own;

		rule_table_add(cache->table, rule_set->token, address, rule);
		rule_set->lowest = MIN(rule_set->lowest, address);
		rule_set->end = MAX(rule_set->end, address + 1);
	}
}

static size_t trusted_frames(const struct rule_set *rule_set, struct space *space, uint64_t time_ns,
			     const uint64_t *addresses, size_t count)
{
	for (size_t i = 0; time_ns <= rule_set->withdrawn_ns && i < count; i++) {
		uint64_t used = map_get(&rule_set->withdrawn, addresses[i]);

		if (!used)
			continue;

		struct unwind_rule right = space_rule(space, addresses[i], i > 0);

		if (rule_pack(&right) != used)
			return i + 1;
	}
	return count;
}

size_t process_rules_trusted_frames(const struct process_rules *rules, uint64_t time_ns,
				    const uint64_t *addresses, size_t count)
{
	if (rules->family)
		count = trusted_frames(&rules->family->rule_set, rules->space, time_ns, addresses,
				       count);
	return trusted_frames(&rules->own, rules->space, time_ns, addresses, count);
}

uint64_t rule_pack(const struct unwind_rule *rule)
{
	enum {
		CFA_OFFSET_MOST = 1 << 28
	};

	if (rule->kind == UNWIND_RULE_OUTERMOST)
		return (union raw_rule){ .cfa_offset_and_kind = RAW_RULE_OUTERMOST }.bits;
	if (rule->kind == UNWIND_RULE_COMPLEX || labs(rule->cfa_offset) > CFA_OFFSET_MOST ||
	    labs(rule->return_offset) > INT16_MAX || labs(rule->fp_offset) > INT16_MAX)
		return 0;

	int kind = rule->kind == UNWIND_RULE_FROM_FP ? RAW_RULE_FROM_FP : RAW_RULE_FROM_SP;

	return (union raw_rule){ .cfa_offset_and_kind = rule->cfa_offset * 4 + kind,
				 .return_offset = (int16_t)rule->return_offset,
				 .fp_offset = (int16_t)rule->fp_offset }
		.bits;
}

static uint64_t key_of(const struct raw_rule_entry *entry)
{
	return raw_rule_check(entry->check, entry->rule);
}

void rule_table_add(struct raw_rule_bucket *table, uint64_t space, uint64_t address, uint64_t rule)
{
	static unsigned evictions;
	uint64_t key = address ^ space;
	struct raw_rule_entry *ways = table[raw_rule_bucket_of(key)].ways, *chosen = NULL;

	for (int way = RAW_RULE_WAYS - 1; way >= 0; way--) {
		if (ways[way].rule && key_of(&ways[way]) == key) {
			chosen = &ways[way];
			break;
		}
		if (!ways[way].rule)
			chosen = &ways[way];
	}
	if (!chosen)
		chosen = &ways[evictions++ % RAW_RULE_WAYS];
	/* Writing what is there would take the cache line from every CPU. */
	if (chosen->rule != rule || key_of(chosen) != key)
		*chosen = (struct raw_rule_entry){ raw_rule_check(key, rule), rule };
}

void rule_table_forget(struct raw_rule_bucket *table, uint64_t space, uint64_t start, uint64_t size,
		       void (*removed)(void *context, uint64_t address, uint64_t rule),
		       void *context)
{
	for (size_t bucket = 0; bucket < 1U << RAW_RULE_BUCKET_BITS; bucket++) {
		for (int way = 0; way < RAW_RULE_WAYS; way++) {
			struct raw_rule_entry *entry = &table[bucket].ways[way];
			uint64_t address = key_of(entry) ^ space;

			if (entry->rule && address - start < size) {
				removed(context, address, entry->rule);
				*entry = (struct raw_rule_entry){ 0 };
			}
		}
	}
}
