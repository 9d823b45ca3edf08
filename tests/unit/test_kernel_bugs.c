#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "base/memory.h"
#include "record/bpf/kernel_bugs.h"

#define DYNAMIC "#1 SMP PREEMPT_DYNAMIC "

static void expect(struct kernel_identity kernel, bool probes, const char *words)
{
	struct error *error = kernel_bugs_find(&kernel, probes);

	if (words ? !error || !strstr(error->message, words) : error != NULL)
		fail_msg("%s: %s", kernel.release, error ? error->message : "accepted");
	error_destroy(error);
}

static void each_series_is_refused_up_to_its_fix(void **state)
{
	static const struct {
		const char *release, *recording, *spans;
	} cases[] = {
		{ "5.14.0-162.23.1.el9_1.x86_64", NULL, NULL },
		{ "5.14.0-284.11.1.el9_2.x86_64", NULL, "boot 5.14.0-427" },
		{ "5.14.0-350.el9.x86_64", "boot 5.14.0-362.24.1 or later", "lock up" },
		{ "5.14.0-362.18.1.el9_3.x86_64", "boot 5.14.0-362.24.1 or later", "lock up" },
		{ "5.14.0-362.24.1.el9_3.x86_64", NULL, "boot 5.14.0-427" },
		{ "5.14.0-427.13.1.el9_4.x86_64", NULL, NULL },
		{ "5.15.53", "boot 5.15.54 or later", "wrong function" },
		{ "5.15.54", NULL, NULL },
		{ "5.16.0", NULL, NULL },
		{ "5.18.19", NULL, NULL },
		{ "5.19.0", "boot 6.1.36 or later", "lock up" },
		{ "6.1.35", "boot 6.1.36 or later", "lock up" },
		{ "6.1.36", NULL, "boot 6.1.45 or later" },
		{ "6.1.44-flatcar", NULL, "boot 6.1.45 or later" },
		{ "6.1.45", NULL, NULL },
		{ "6.1.300", NULL, NULL },
		{ "6.2-rc1", "boot 6.3.10 or later", "lock up" },
		{ "6.3.9-200.fc38.x86_64", "boot 6.3.10 or later", "lock up" },
		{ "6.3.10", NULL, "boot 6.4.10 or later" },
		{ "6.4.9", NULL, "boot 6.4.10 or later" },
		{ "6.4.10", NULL, NULL },
		{ "7.3.0", NULL, NULL },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct kernel_identity kernel = { cases[i].release, DYNAMIC, NULL, true };

		expect(kernel, false, cases[i].recording);
		expect(kernel, true, cases[i].spans);
	}
}

static void a_bug_needs_its_configuration(void **state)
{
	(void)state;
	expect((struct kernel_identity){ "6.1.20", DYNAMIC, NULL, false }, false, NULL);
	expect((struct kernel_identity){ "6.1.20", "#1 SMP", NULL, false }, true, NULL);
	expect((struct kernel_identity){ "6.1.20", "#1 SMP PREEMPT_RT", NULL, false }, true,
	       "--span");
}

static void a_distribution_is_judged_by_its_true_version(void **state)
{
	struct kernel_identity debian = { "6.1.0-9-amd64", DYNAMIC "Debian 6.1.27-1 (2023-05-08)",
					  NULL, true };
	struct kernel_identity ubuntu = { "6.2.0-20-generic", "#20-Ubuntu SMP PREEMPT_DYNAMIC",
					  "Ubuntu 6.2.0-20.20-generic 6.2.6", true };

	(void)state;
	expect(debian, false, "Linux 6.1.27 can lock up");
	debian.version = DYNAMIC "Debian 6.1.52-1 (2023-09-07)";
	expect(debian, true, NULL);
	debian.version = "#1 SMP PREEMPT Raspbian 1:6.1.63-1+rpt1 (2023-11-24)";
	expect(debian, true, NULL);
	debian.version = DYNAMIC "built on 22.04.1";
	expect(debian, false, "Linux 6.1.0 can lock up");
	expect(ubuntu, false, "Linux 6.2.6 can lock up");
	ubuntu.release = "5.15.0-25-generic";
	ubuntu.signature = "Ubuntu 5.15.0-25.25-generic 5.15.30";
	expect(ubuntu, false, "Linux 5.15.30 can crash");
	ubuntu.release = "5.15.0-130-generic";
	ubuntu.signature = "Ubuntu 5.15.0-130.140-generic 5.15.168";
	expect(ubuntu, true, NULL);
}

static void build_ids_are_asked_only_of_a_kernel_with_the_fix(void **state)
{
	const char *const without[] = { "5.15.200", "6.1.192", "6.8.200", "6.12.112", "7.2.9" };
	const char *const with[] = { "6.1.193", "6.12.113", "7.3.0", "8.0.1" };
	struct kernel_identity kernel = { .version = DYNAMIC };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(without); i++) {
		kernel.release = without[i];
		assert_false(kernel_bugs_allow_build_ids(&kernel));
	}
	for (size_t i = 0; i < ARRAY_SIZE(with); i++) {
		kernel.release = with[i];
		assert_true(kernel_bugs_allow_build_ids(&kernel));
	}
}

static void hooks_are_skipped_from_7_0_if_preemptible(void **state)
{
	struct kernel_identity kernel = { .release = "6.19.9", .version = DYNAMIC };

	(void)state;
	assert_false(kernel_bugs_skip_preempted_hooks(&kernel));
	kernel.release = "7.0.0";
	assert_true(kernel_bugs_skip_preempted_hooks(&kernel));
	kernel.version = "#1 SMP";
	assert_false(kernel_bugs_skip_preempted_hooks(&kernel));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_series_is_refused_up_to_its_fix),
		cmocka_unit_test(a_bug_needs_its_configuration),
		cmocka_unit_test(a_distribution_is_judged_by_its_true_version),
		cmocka_unit_test(build_ids_are_asked_only_of_a_kernel_with_the_fix),
		cmocka_unit_test(hooks_are_skipped_from_7_0_if_preemptible),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
