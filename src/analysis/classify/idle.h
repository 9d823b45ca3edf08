/* Which waits delay nobody: workers parked for work, event loops, periodic timers.
 * docs/diagnosis.md states the rule. It looks at all threads, whatever the filters select. */
#pragma once

#include "analysis/graph/blame.h"

struct idle_rule;

/* The rule keeps no pointer to the graph or its timeline. */
struct idle_rule *idle_rule_create(const struct wait_graph *graph);
void idle_rule_destroy(struct idle_rule *rule);

/* For --no-idle: reads the input once more. The set then holds for a scan of the same input that
 * goes on with *catalog, which the caller owns. */
MUST_CHECK struct error *idle_set_load(const struct input *input, struct idle_set *set,
				       struct catalog **catalog);

/* Never true of on-CPU time. */
bool sample_is_idle(const struct idle_rule *rule, const struct sample *sample);

/* Whether each wait of the graph that the rule was made from is idle, by wait_number(). */
const bool *idle_rule_verdicts(const struct idle_rule *rule);
/* The name of the rule that decided on a wait; if that is NULL, on such sampled waits. */
const char *idle_rule_name(const struct idle_rule *rule, const struct wait_graph *graph,
			   const struct wait *wait, stack_id stack, bool blocked, bool idle);
/* The blame under those verdicts if the rule has it at hand, else NULL. */
const struct blame *idle_rule_blame(const struct idle_rule *rule);
