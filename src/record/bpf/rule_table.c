#include "record/bpf/rule_table.h"

#include <stdlib.h>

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
