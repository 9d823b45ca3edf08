#include "record/overload/sampling_budget.h"

#include <sys/param.h>

#include "base/units.h"

enum {
	/* Of each kind. They put a share of the time within 3 points. */
	FIRST_SAMPLES_A_PERCENT = 1000,
	/* Likewise. One thread takes in all CPUs' samples, and more would tell nothing new. */
	SAMPLES_A_SECOND_A_PERCENT = 8000,
	/* An average takes in the time for this many samples, or else it would be noise. */
	AVERAGED_SAMPLES_LEAST = 30,
};

static const double averaged_s_least = 0.5;
/* A target that hardly runs loses nothing that matters, and would get no samples. */
static const double least_cpus = 0.5;
/* Waits are sure of this much of the budget. Either kind gets what the other leaves. */
static const double share_of_waits = 1.0 / 3;
/* A change of rate interrupts each CPU. */
static const double least_change = 1.15;

void sampling_budget_init(struct sampling_budget *budget, double share, double most_hz,
			  long cpu_count, const struct sampling_use *use, uint64_t now_ns)
{
	uint64_t first = (uint64_t)(FIRST_SAMPLES_A_PERCENT * 100 * share);

	*budget = (struct sampling_budget){ .share = share,
					    .cpu_count = (double)cpu_count,
					    .use = *use,
					    .start_ns = now_ns,
					    .updated_ns = now_ns };
	for (int kind = 0; kind < SAMPLE_KINDS; kind++)
		budget->rates[kind] =
			(struct sampling_rate){ .hz = most_hz,
						.least_hz = 1,
						.most_hz = most_hz,
						.most_a_second = SAMPLES_A_SECOND_A_PERCENT *
								 MAX(100 * share, 1),
						.free_until = use->count[kind] + first };
}

static bool has_first_samples(const struct sampling_budget *budget, enum sample_kind kind)
{
	return budget->use.count[kind] >= budget->rates[kind].free_until;
}

static double mean_decode_s(const struct sampling_use *before, const struct sampling_use *now,
			    int kind)
{
	return (double)(now->decode_ns[kind] - before->decode_ns[kind]) / NS_PER_S /
	       (double)MAX(now->decoded[kind] - before->decoded[kind], 1);
}

static void learn(struct sampling_budget *budget, const struct sampling_use *use, uint64_t now_ns)
{
	double step_s = (double)(now_ns - budget->updated_ns) / NS_PER_S;
	double past_s = (double)(budget->updated_ns - budget->start_ns) / NS_PER_S;

	for (int kind = 0; kind < SAMPLE_KINDS; kind++) {
		struct sampling_rate *rate = &budget->rates[kind];
		double kept_s =
			MIN(past_s, MAX(averaged_s_least, AVERAGED_SAMPLES_LEAST / rate->hz));
		double count = (double)(use->count[kind] - budget->use.count[kind]);
		double cost_s = (double)(use->cost_ns[kind] - budget->use.cost_ns[kind]) / NS_PER_S;
		double decode_s = count * mean_decode_s(&budget->use, use, kind);

		rate->threads = (rate->threads * kept_s + count / rate->hz) / (kept_s + step_s);
		/* The recorder is in the target's way only as far as that wants all the CPUs. */
		cost_s += decode_s *
			  MIN(budget->rates[SAMPLES_ON_CPU].threads / budget->cpu_count, 1);
		rate->cost_at_1_hz =
			(rate->cost_at_1_hz * kept_s + cost_s / rate->hz) / (kept_s + step_s);
	}
	budget->use = *use;
	budget->updated_ns = now_ns;
}

static double highest_hz(const struct sampling_rate *rate)
{
	if (rate->threads * rate->most_hz <= rate->most_a_second)
		return rate->most_hz;
	return MAX(rate->most_a_second / rate->threads, MIN(rate->least_hz, rate->most_hz));
}

static double highest_cost(const struct sampling_rate *rate)
{
	return rate->cost_at_1_hz * highest_hz(rate);
}

static bool fit(struct sampling_rate *rate, double cpus)
{
	bool is_ample = cpus >= highest_cost(rate);
	double hz = is_ample ? highest_hz(rate)
			     : MAX(cpus / rate->cost_at_1_hz, MIN(rate->least_hz, rate->most_hz));

	if (hz == rate->hz ||
	    (hz != rate->most_hz && hz < rate->hz * least_change && hz > rate->hz / least_change))
		return false;
	rate->hz = hz;
	return true;
}

bool sampling_budget_update(struct sampling_budget *budget, const struct sampling_use *use,
			    uint64_t now_ns)
{
	struct sampling_rate *on_cpu = &budget->rates[SAMPLES_ON_CPU];
	struct sampling_rate *waits = &budget->rates[SAMPLES_OF_WAITS];
	bool changed = false;

	if (now_ns <= budget->updated_ns)
		return false;
	learn(budget, use, now_ns);

	/* A rate may be too high by least_change before it is changed. */
	double cpus = budget->share * MAX(on_cpu->threads, least_cpus) / least_change;
	double for_waits = MAX(cpus * share_of_waits, cpus - highest_cost(on_cpu));

	if (has_first_samples(budget, SAMPLES_ON_CPU))
		changed |= fit(on_cpu, cpus - MIN(highest_cost(waits), cpus * share_of_waits));
	if (has_first_samples(budget, SAMPLES_OF_WAITS))
		changed |= fit(waits, for_waits);
	return changed;
}
