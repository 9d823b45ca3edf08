/* Lines of evidence about the sites of an explanation. */
#pragma once

#include "analysis/findings/explanation.h"

/* "worker-* threads waited for lock cache_lock in read_cache". The caller frees it. */
char *word_site(const struct wait_graph *graph, const struct site *site);
/* "A, B and C". NULL without any that is worth naming. The caller frees it. */
char *word_programs(const struct summary *summary);

/* "LEAD: ..." for the main sites with their shares of whole_ns, and the stack of the first. */
void say_sites(struct finding *finding, const struct wait_graph *graph, const char *lead,
	       const struct sites *sites, uint64_t whole_ns);
void say_stack(struct finding *finding, const struct wait_graph *graph, stack_id stack);
/* Appends " in FUNCTION" for the first site, if it has one. */
void append_place(char **headline, const struct wait_graph *graph, const struct sites *sites);
