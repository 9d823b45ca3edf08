/* Bugs by which a recording could hang or crash the kernel, and that offcpu cannot stay clear of.
 * No probe for them is safe, so they are told by version. */
#pragma once

#include "base/error.h"

struct kernel_btf;

struct kernel_identity {
	const char *release, *version; /* as from uname() */
	const char *signature;         /* Ubuntu's /proc/version_signature, or NULL */
	bool has_hardened_usercopy;
};

/* Leaves has_hardened_usercopy false. */
struct kernel_identity kernel_identity_of_host(void);

/* Whether a perf event may ask for the build ids of mapped files. */
bool kernel_bugs_allow_build_ids(const struct kernel_identity *kernel);

/* Whether a tracepoint's program is skipped on a CPU while another task is preempted in it. */
bool kernel_bugs_skip_preempted_hooks(const struct kernel_identity *kernel);

/* The error reads "WHY; FIX". With `probes`, the bugs that only --span meets count too. */
MUST_CHECK struct error *kernel_bugs_find(const struct kernel_identity *kernel, bool probes);
/* The same for the running kernel. */
MUST_CHECK struct error *kernel_bugs_test(const struct kernel_btf *btf, bool probes);
