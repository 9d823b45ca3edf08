#include "record/common/options.h"

#include "base/units.h"

struct recorder_options recorder_options_default(void)
{
	return (struct recorder_options){
		.checkpoint_ns = NS_PER_S,
		.threshold_ns = NS_PER_MS,
		.max_frames = 2048,
	};
}

uint32_t recorder_options_budget_ppm(const struct recorder_options *options)
{
	const struct sampling_options *sampling = &options->sampling;

	return sampling->frequency_hz || sampling->period ? 0 : sampling->budget_ppm ?: 10000;
}

void recorder_options_deinit(struct recorder_options *options)
{
	vec_deinit(&options->target.pids);
	vec_deinit(&options->target.tids);
	vec_for_each(name, &options->target.names)
		free(*name);
	vec_deinit(&options->target.names);
	vec_deinit(&options->sampling.events);
	vec_for_each(comm, &options->trigger.comms)
		free(*comm);
	vec_deinit(&options->trigger.comms);
	vec_deinit(&options->spans);
}
