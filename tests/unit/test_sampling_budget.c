#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/units.h"
#include "record/overload/sampling_budget.h"

enum {
	CPU_COUNT = 32
};

static const double cost_ns[SAMPLE_KINDS] = { 30000, 5000 };

struct model {
	struct sampling_budget budget;
	double counts[SAMPLE_KINDS], decode_ns;
	uint64_t now_ns;
};

static struct model model_of(double share)
{
	struct model model = { 0 };

	sampling_budget_init(&model.budget, share, 999, CPU_COUNT, &(struct sampling_use){ 0 }, 0);
	return model;
}

/* Returns the share of the running threads' time that sampling took meanwhile. */
static double run(struct model *model, int tenths, double running, double waiting)
{
	double spent_ns = 0;

	for (int tick = 0; tick < tenths; tick++) {
		struct sampling_use use;

		for (int kind = 0; kind < SAMPLE_KINDS; kind++) {
			double count =
				model->budget.rates[kind].hz * (kind ? waiting : running) / 10;

			spent_ns += count * cost_ns[kind];
			model->counts[kind] += count;
			use.count[kind] = (uint64_t)model->counts[kind];
			use.cost_ns[kind] = (uint64_t)((double)use.count[kind] * cost_ns[kind]);
			/* The recorder is a tick behind. */
			use.decoded[kind] = (uint64_t)(model->counts[kind] - count);
			use.decode_ns[kind] =
				(uint64_t)((double)use.decoded[kind] * model->decode_ns);
		}
		model->now_ns += 100 * NS_PER_MS;
		sampling_budget_update(&model->budget, &use, model->now_ns);
	}
	return spent_ns / (running * tenths * 1e8);
}

static void assert_uses(double share, double budget)
{
	assert_in_range((int)(100 * share / budget), 70, 100);
}

static double settled_hz(double running, double decode_ns)
{
	struct model model = model_of(0.01);

	model.decode_ns = decode_ns;
	run(&model, 30, running, 0);
	return model.budget.rates[SAMPLES_ON_CPU].hz;
}

static void the_recorders_work_counts_as_far_as_the_target_wants_all_cpus(void **state)
{
	const double decode_ns = 4 * cost_ns[SAMPLES_ON_CPU];
	const double sample_s = (cost_ns[SAMPLES_ON_CPU] + decode_ns) / NS_PER_S;

	(void)state;
	assert_uses(settled_hz(CPU_COUNT, decode_ns) * sample_s, 0.01);
	assert_true(settled_hz(1, decode_ns) > 0.7 * settled_hz(1, 0));
}

static void a_saturated_target_is_at_its_budget_after_a_second(void **state)
{
	static const double loads[][2] = { { 1, 0 }, { 2, 3 }, { 1, 500 }, { 24, 1000 } };

	(void)state;
	for (size_t i = 0; i < sizeof(loads) / sizeof(*loads); i++) {
		struct model model = model_of(0.01);

		run(&model, 11, loads[i][0], loads[i][1]);
		assert_uses(run(&model, 5, loads[i][0], loads[i][1]), 0.01);
		assert_uses(run(&model, 600, loads[i][0], loads[i][1]), 0.01);
	}
}

static void a_large_machine_gives_no_more_samples_than_the_recorder_takes_in(void **state)
{
	struct model model = model_of(0.01);

	(void)state;
	run(&model, 2, 256, 1000);

	struct model before = model;

	assert_true(run(&model, 100, 256, 1000) < 0.01);
	for (int kind = 0; kind < SAMPLE_KINDS; kind++)
		assert_in_range((int)(model.counts[kind] - before.counts[kind]) / 10, 6900, 9200);
}

static void the_first_samples_are_taken_at_the_full_rate(void **state)
{
	struct model model = model_of(0.01);

	(void)state;
	run(&model, 10, 1, 1);
	assert_true(model.budget.rates[SAMPLES_ON_CPU].hz == 999);
	assert_true(model.budget.rates[SAMPLES_OF_WAITS].hz == 999);
}

static void the_rate_comes_back_when_the_target_goes_quiet(void **state)
{
	struct model model = model_of(0.01);

	(void)state;
	run(&model, 50, 2, 2);
	assert_true(model.budget.rates[SAMPLES_ON_CPU].hz < 333);
	run(&model, 50, 0.05, 0.1);
	assert_true(model.budget.rates[SAMPLES_ON_CPU].hz == 999);
	assert_true(model.budget.rates[SAMPLES_OF_WAITS].hz == 999);
	run(&model, 10, 2, 2);
	assert_uses(run(&model, 50, 2, 2), 0.01);
}

static void many_waiting_threads_leave_the_running_ones_their_samples(void **state)
{
	struct model model = model_of(0.01);

	(void)state;
	run(&model, 50, 1, 500);
	assert_in_range((int)model.budget.rates[SAMPLES_ON_CPU].hz, 160, 223);
}

static void a_tiny_budget_is_kept_though_most_ticks_have_no_sample(void **state)
{
	struct model model = model_of(0.0001);

	(void)state;
	run(&model, 5, 1, 0);
	assert_uses(run(&model, 1000, 1, 0), 0.0001);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_recorders_work_counts_as_far_as_the_target_wants_all_cpus),
		cmocka_unit_test(a_saturated_target_is_at_its_budget_after_a_second),
		cmocka_unit_test(a_large_machine_gives_no_more_samples_than_the_recorder_takes_in),
		cmocka_unit_test(the_first_samples_are_taken_at_the_full_rate),
		cmocka_unit_test(the_rate_comes_back_when_the_target_goes_quiet),
		cmocka_unit_test(many_waiting_threads_leave_the_running_ones_their_samples),
		cmocka_unit_test(a_tiny_budget_is_kept_though_most_ticks_have_no_sample),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
