#include "record/threads/trigger.h"

#include <fnmatch.h>

#include "base/units.h"

static bool selects_thread(const struct trigger_options *options, const char *comm)
{
	vec_for_each(pattern, &options->comms)
		if (!strcmp(*pattern, comm) || !fnmatch(*pattern, comm, FNM_CASEFOLD))
			return true;
	return !options->comms.count;
}

void trigger_init(struct trigger *trigger, const struct trigger_options *options, bool on_spans)
{
	*trigger = (struct trigger){ .options = options, .on_spans = on_spans };
}

void trigger_consider(struct trigger *trigger, const struct trigger_candidate *candidate,
		      uint64_t *last_fired_ns)
{
	const struct trigger_options *options = trigger->options;

	if (!options->after_ns || candidate->duration_ns < options->after_ns ||
	    candidate->is_span != trigger->on_spans || candidate->start_ns < trigger->armed_ns ||
	    candidate->start_ns <= *last_fired_ns)
		return;
	if (!candidate->is_span && options->reasons && !(options->reasons >> candidate->reason & 1))
		return;

	AUTO_FREE char *comm = xstrndup(candidate->comm, 15);

	if (!selects_thread(options, comm))
		return;
	*last_fired_ns = candidate->start_ns;
	if (!trigger->fired)
		trigger->fired =
			xasprintf("triggered: %s (thread %u) spent %s in one %s%s", comm,
				  candidate->tid, format_duration(candidate->duration_ns).text,
				  candidate->is_span ? "span" : "wait: ",
				  candidate->is_span ? "" : reason_name(candidate->reason));
}
