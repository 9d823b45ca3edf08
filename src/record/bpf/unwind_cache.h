/* Which unwind rules the BPF programs may be given for whom, and taking them back.
 *
 * The processes that fork from one program are a family. Code that all of them have in the same
 * place is taught once, so a server's new child starts with what its siblings have learnt. Other
 * code is taught to each process apart. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "record/bpf/raw.h"
#include "stacks/unwind_stack.h"

/* The rules under one token. */
struct rule_set {
	uint64_t token;
	uint64_t lowest, end; /* of the addresses taught */
	/* The rules that the kernel side may have used by mistake, by address, and until when. */
	struct map withdrawn;
	uint64_t withdrawn_ns;
};

/* A process, since its last exec. Starts zeroed, but for the first. */
struct process_rules {
	struct space *space;
	struct rule_set own;
	struct family *family;
	/* Where other code has replaced code with rules. It may again, so none are taught there. */
	VEC(struct code_range) unsettled;
	uint64_t former_token;
};

/* Starts zeroed, but for the first. */
struct unwind_cache {
	struct raw_rule_bucket *table;
	struct map families; /* by token */
	uint64_t now_ns;     /* the time of the record at hand */
};

void unwind_cache_deinit(struct unwind_cache *cache);
/* At a checkpoint, once every living process has been enrolled. */
void unwind_cache_tidy(struct unwind_cache *cache);

/* Before anything is taught or trusted. Returns whether it is new. */
bool unwind_cache_add_process(struct unwind_cache *cache, struct process_rules *rules,
			      const struct raw_identity *task);
/* At its exec or end. */
void process_rules_leave(struct process_rules *rules);

/* Its space has gained code, which may have replaced other code. */
void unwind_cache_mapped(struct unwind_cache *cache, struct process_rules *rules);
void unwind_cache_replaced(struct unwind_cache *cache, struct process_rules *rules, uint64_t start,
			   uint64_t size);

void unwind_cache_add(struct unwind_cache *cache, struct process_rules *rules,
		      const struct unwound_frame *frames, size_t count);
/* How many of the addresses that the kernel side unwound at time_ns can be trusted. */
size_t process_rules_trusted_frames(const struct process_rules *rules, uint64_t time_ns,
				    const uint64_t *addresses, size_t count);

/* The recorder's side of the unwind rules that the BPF programs read. */

/* The rule as the table holds it, or 0 if it does not fit. */
uint64_t rule_pack(const struct unwind_rule *rule);

/* `space` is either token in raw_identity. A full bucket loses an older rule, which costs a copy.
 */
void rule_table_add(struct raw_rule_bucket *table, uint64_t space, uint64_t address, uint64_t rule);

/* Removes the rules of a range of addresses, and tells `removed` of each. */
void rule_table_forget(struct raw_rule_bucket *table, uint64_t space, uint64_t start, uint64_t size,
		       void (*removed)(void *context, uint64_t address, uint64_t rule),
		       void *context);
