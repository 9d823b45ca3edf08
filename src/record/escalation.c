#include "record/escalation.h"

#include "base/units.h"
#include "record/checkpoint.h"

static struct error *switch_on(struct recorder *recorder)
{
	struct programs *programs = recorder->programs;
	struct request_hooks *requests = &recorder->requests.hooks;
	uint64_t length_ns = recorder->options->escalation_ns;
	struct error *error = programs_attach_switch_hooks(programs, recorder->kernel);

	/* What is in memory is still worth writing, and at once. */
	if (error) {
		AUTO_FREE char *note = xasprintf(
			"the recording stayed --sample-only after a trigger: %s", error->message);

		programs_detach_switch_hooks(programs);
		feed_note(&recorder->feed, note);
		error_destroy(error);
		return NULL;
	}
	notice("%s; recording in full for %s", recorder->trigger.fired,
	       format_duration(length_ns).text);
	TRY(checkpoint_now(recorder));
	governor_sample_only(&recorder->governor, false);
	programs_control(programs)->hooks_are_on = true;
	/* The second is for a thread that switched just as it was handed over. */
	TRY(wait_sampler_pass(&recorder->wait_sampler));
	TRY(wait_sampler_pass(&recorder->wait_sampler));
	sampled_waits_clear(&recorder->intake.sampled_waits);
	request_log_attach(&recorder->requests);
	recorder->escalation.until_ns = clock_ns(CLOCK_MONOTONIC) + length_ns;
	request_hooks_start(requests, clock_ns(CLOCK_MONOTONIC),
			    recorder->options->trigger.after_ns);
	return request_hooks_meet_sockets(requests);
}

static struct error *switch_off(struct recorder *recorder)
{
	TRY(checkpoint_now(recorder));
	programs_control(recorder->programs)->hooks_are_on = false;
	governor_sample_only(&recorder->governor, true);
	recorder->intake.sampled_waits.pass_ns = clock_ns(CLOCK_MONOTONIC);
	request_log_drain(&recorder->requests);
	request_hooks_stop(&recorder->requests.hooks);
	/* The hooks' last waits come before those that the pass finds. */
	intake_drain(&recorder->intake);
	TRY(wait_sampler_pass(&recorder->wait_sampler));
	programs_detach_switch_hooks(recorder->programs);
	return NULL;
}

struct error *escalation_step(struct recorder *recorder)
{
	struct escalation *escalation = &recorder->escalation;
	uint64_t length_ns = recorder->options->escalation_ns, now_ns = clock_ns(CLOCK_MONOTONIC);

	if (recorder->checkpoint_ns >= recorder_end_ns(recorder))
		return NULL;
	if (escalation->until_ns && now_ns >= escalation->until_ns) {
		*escalation = (struct escalation){ .not_again_ns = now_ns + length_ns };
		return switch_off(recorder);
	}
	if (!length_ns || !recorder->trigger.fired || escalation->until_ns ||
	    now_ns < escalation->not_again_ns)
		return NULL;
	escalation->not_again_ns = now_ns + length_ns; /* if it fails */
	return switch_on(recorder);
}
