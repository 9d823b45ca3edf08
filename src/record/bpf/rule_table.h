/* The recorder's side of the unwind rules that the BPF programs read. */
#pragma once

#include "record/bpf/raw.h"
#include "stacks/unwind_stack.h"

/* The rule as the table holds it, or 0 if it does not fit. */
uint64_t rule_pack(const struct unwind_rule *rule);

/* `space` is either token in raw_identity. A full bucket loses an older rule, which costs a copy.
 */
void rule_table_add(struct raw_rule_bucket *table, uint64_t space, uint64_t address, uint64_t rule);

/* Removes the rules of a range of addresses, and tells `removed` of each. */
void rule_table_forget(struct raw_rule_bucket *table, uint64_t space, uint64_t start, uint64_t size,
		       void (*removed)(void *context, uint64_t address, uint64_t rule),
		       void *context);
