#include "record/bpf/kernel_bugs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "base/memory.h"
#include "record/bpf/kernel_btf.h"
#include "record/common/kernel_file.h"

/* Unlike KERNEL_VERSION(), it has room for a stable release past 255. */
#define LINUX(major, minor, stable) ((uint64_t)(major) << 32 | (uint64_t)(minor) << 16 | (stable))
#define PARTS(version)                                                                             \
	(unsigned)((version) >> 32), (unsigned)((version) >> 16 & 0xffff),                         \
		(unsigned)((version)&0xffff)

#define OR_IGNORE "or give --ignore-kernel-bugs if this kernel has the fix"

struct bug {
	const char *harm;
	uint64_t since;
	uint64_t fixed[2]; /* in a long-term series; and from then on in all */
	/* If RHEL 9 carried it back: the first build that may have it, and the first with the fix.
	 */
	uint64_t rhel_9_since, rhel_9_fixed;
};

/* Reading user memory takes the vmalloc lock, which the interrupted code may hold. Reading onto
 * the stack is no way out, as an interrupt's stack is vmalloc memory too. Fixed by d319f344561d. */
static const struct bug usercopy_lockup = {
	.harm = "can lock up when BPF reads a stack from an interrupt",
	.since = LINUX(5, 19, 0),
	.fixed = { LINUX(6, 1, 36), LINUX(6, 3, 10) },
	.rhel_9_since = LINUX(285, 0, 0),
	.rhel_9_fixed = LINUX(362, 24, 1),
};

/* bpf_perf_event_output() counts on not being preempted, and uprobes can be. Fixed by
 * f2c67a3e60d1. */
static const struct bug preempted_output = {
	.harm = "can crash when a probe of --span or --goroutines is preempted",
	.since = LINUX(6, 0, 0),
	.fixed = { LINUX(6, 1, 45), LINUX(6, 4, 10) },
	.rhel_9_since = LINUX(163, 0, 0),
	.rhel_9_fixed = LINUX(427, 13, 1),
};

/* A callback is found by its function's number, which is stale once the verifier has removed an
 * unused function. Fixed by "bpf: Stop caching subprog index in the bpf_pseudo_func insn". */
static const struct bug wrong_callback = {
	.harm = "can crash by calling the wrong function of a BPF program",
	.since = LINUX(5, 15, 0),
	.fixed = { LINUX(5, 15, 54), LINUX(5, 16, 0) },
};

/* 0 if the text does not begin with one. */
static uint64_t parse_version(const char *text)
{
	uint64_t parts[3] = { 0 };
	size_t count = 0;

	for (char *end; count < ARRAY_SIZE(parts) && *text >= '0' && *text <= '9'; text = end + 1) {
		parts[count++] = strtoul(text, &end, 10) & 0xffff;
		if (*end != '.')
			break;
	}
	return count < 2 ? 0 : LINUX(parts[0], parts[1], parts[2]);
}

/* The highest release of the same series that the text names, or `version` itself. */
static uint64_t raise_to_stated(uint64_t version, const char *text)
{
	for (; text && (text = strpbrk(text, " :")); text++) {
		uint64_t stated = parse_version(text + 1);

		if (stated >> 16 == version >> 16)
			version = MAX(version, stated);
	}
	return version;
}

/* Debian, Ubuntu and their offspring keep the release at X.Y.0, and name the true one elsewhere. */
static uint64_t upstream_version(const struct kernel_identity *kernel)
{
	return raise_to_stated(raise_to_stated(parse_version(kernel->release), kernel->version),
			       kernel->signature);
}

static bool has_long_term_fix(uint64_t version, uint64_t fixed)
{
	return version >> 16 == fixed >> 16 && version >= fixed;
}

/* Of a release such as "5.14.0-362.8.1.el9_3", or Stream's "5.14.0-350.el9". Otherwise 0. */
static uint64_t rhel_9_build(const struct kernel_identity *kernel)
{
	static const char prefix[] = "5.14.0-";

	if (strncmp(kernel->release, prefix, strlen(prefix)) != 0 ||
	    !strstr(kernel->release, ".el9"))
		return 0;

	const char *build = kernel->release + strlen(prefix);

	return parse_version(build) ?: LINUX(strtoul(build, NULL, 10) & 0xffff, 0, 0);
}

static struct error *test(const struct bug *bug, const struct kernel_identity *kernel)
{
	uint64_t version = upstream_version(kernel), build = rhel_9_build(kernel);

	if (build >= bug->rhel_9_since && build < bug->rhel_9_fixed)
		return error_new("Linux %s %s; boot 5.14.0-%u.%u.%u or later, " OR_IGNORE,
				 kernel->release, bug->harm, PARTS(bug->rhel_9_fixed));
	if (version < bug->since || version >= bug->fixed[1] ||
	    has_long_term_fix(version, bug->fixed[0]))
		return NULL;
	return error_new("Linux %u.%u.%u %s; boot %u.%u.%u or later, " OR_IGNORE, PARTS(version),
			 bug->harm, PARTS(bug->fixed[version > bug->fixed[0]]));
}

struct error *kernel_bugs_find(const struct kernel_identity *kernel, bool probes)
{
	TRY(test(&wrong_callback, kernel));
	if (kernel->has_hardened_usercopy)
		TRY(test(&usercopy_lockup, kernel));
	/* PREEMPT_DYNAMIC counts, since it can be turned on at any time. */
	if (probes && strstr(kernel->version, "PREEMPT"))
		TRY(test(&preempted_output, kernel));
	return NULL;
}

/* Before b9d1fdc6f4ac, one event's wish for build ids changes the records of all others. */
bool kernel_bugs_allow_build_ids(const struct kernel_identity *kernel)
{
	uint64_t version = upstream_version(kernel);

	return has_long_term_fix(version, LINUX(6, 1, 193)) ||
	       has_long_term_fix(version, LINUX(6, 12, 113)) || version >= LINUX(7, 3, 0);
}

bool kernel_bugs_skip_preempted_hooks(const struct kernel_identity *kernel)
{
	return upstream_version(kernel) >= LINUX(7, 0, 0) && strstr(kernel->version, "PREEMPT");
}

struct kernel_identity kernel_identity_of_host(void)
{
	static struct utsname system;
	static char *signature;

	if (!*system.release && !uname(&system))
		error_destroy(kernel_file_read_line("/proc/version_signature", &signature));
	return (struct kernel_identity){ .release = system.release,
					 .version = system.version,
					 .signature = signature };
}

struct error *kernel_bugs_test(const struct kernel_btf *btf, bool probes)
{
	struct kernel_identity kernel = kernel_identity_of_host();

	kernel.has_hardened_usercopy = kernel_btf_find(btf, BTF_KIND_FUNC, "__check_object_size");
	return kernel_bugs_find(&kernel, probes);
}
