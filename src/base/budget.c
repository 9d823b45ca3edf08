#include "base/budget.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/give_up.h"
#include "base/memory.h"
#include "base/units.h"

#define MEMORY_VARIABLE "OFFCPU_MEMORY_LIMIT"
#define TIME_VARIABLE "OFFCPU_TIME_LIMIT"

#define MIB (1ULL << 20)
#define BASE_BYTES (512 * MIB)
#define BASE_NS (10 * NS_PER_S)

enum {
	BYTES_PER_BYTE_READ = 256,
	NS_PER_BYTE_READ = 30000,
	/* The rest is left, so that the error comes before the kernel's out-of-memory killer. */
	MACHINE_PERCENT = 90,
	CHECK_INTERVAL_US = 10000,
};

static struct {
	_Atomic uint64_t bytes_read;
	uint64_t chosen_bytes, chosen_ns; /* 0 unless the environment sets them */
	uint64_t machine_bytes;
	/* Both survive exec, so they may be another program's. */
	uint64_t first_peak_bytes, first_ns;
} budget;

static void read_usage(uint64_t *peak_bytes, uint64_t *cpu_ns)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_SELF, &usage);
	*peak_bytes = (uint64_t)usage.ru_maxrss * 1024;
	*cpu_ns = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
		  (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
}

/* By hand, since a signal handler may not call printf. */
static void refuse(uint64_t amount, const char *unit_and_cause, const char *variable)
{
	char message[512], digits[24] = "", *first = digits + sizeof(digits) - 1;

	do
		*--first = (char)('0' + amount % 10);
	while (amount /= 10);

	const char *const parts[] = { "cannot go on: the input takes more than the limit of ",
				      first, unit_and_cause,
				      ". Read less at once with --time or fewer files, or raise ",
				      variable };
	char *end = message;

	for (size_t i = 0; i < sizeof(parts) / sizeof(parts[0]); i++)
		end = stpcpy(end, parts[i]);
	give_up(message);
}

static void check_memory(uint64_t peak_bytes)
{
	uint64_t earned = BASE_BYTES + BYTES_PER_BYTE_READ * budget.bytes_read;
	uint64_t limit = budget.chosen_bytes ?: MIN(earned, budget.machine_bytes);

	if (peak_bytes <= MAX(limit, budget.first_peak_bytes))
		return;
	refuse(limit / MIB,
	       budget.chosen_bytes ? " MiB of memory"
	       : limit == earned   ? " MiB of memory, far more than recordings of its size do"
				   : " MiB of memory, nearly all that this machine or cgroup has",
	       MEMORY_VARIABLE);
}

static void check_time(uint64_t cpu_ns)
{
	uint64_t limit_ns = budget.chosen_ns ?: BASE_NS + NS_PER_BYTE_READ * budget.bytes_read;

	if (cpu_ns - budget.first_ns <= limit_ns)
		return;
	refuse(limit_ns / NS_PER_S,
	       budget.chosen_ns ? " s of CPU time"
				: " s of CPU time, far more than recordings of its size do",
	       TIME_VARIABLE);
}

static void check(int signal_number)
{
	int saved_errno = errno;
	uint64_t peak_bytes, cpu_ns;

	(void)signal_number;
	read_usage(&peak_bytes, &cpu_ns);
	check_memory(peak_bytes);
	check_time(cpu_ns);
	errno = saved_errno;
}

static struct error *read_choice(const char *variable,
				 struct error *parse(const char *, uint64_t, uint64_t *),
				 uint64_t unit, const char *least, uint64_t *value)
{
	const char *text = getenv(variable);

	if (!text || !*text)
		return NULL;
	TRY(error_wrap(parse(text, unit, value), "%s", variable));
	return *value < unit ? error_usage("%s: must be at least %s", variable, least) : NULL;
}

struct error *budget_start(void)
{
	const struct timeval interval = { .tv_usec = CHECK_INTERVAL_US };
	const struct sigaction action = { .sa_handler = check, .sa_flags = SA_RESTART };
	sigset_t ticks;

	TRY(read_choice(MEMORY_VARIABLE, parse_size, MIB, "1 MiB", &budget.chosen_bytes));
	TRY(read_choice(TIME_VARIABLE, parse_duration, NS_PER_S, "1 s", &budget.chosen_ns));
	budget.machine_bytes = memory_size_bytes() / 100 * MACHINE_PERCENT;
	read_usage(&budget.first_peak_bytes, &budget.first_ns);
	sigemptyset(&ticks);
	sigaddset(&ticks, SIGPROF);
	/* It ticks only while the process runs, so a slow pipe or disk costs nothing. */
	if (sigaction(SIGPROF, &action, NULL) || sigprocmask(SIG_UNBLOCK, &ticks, NULL) ||
	    setitimer(ITIMER_PROF, &(struct itimerval){ interval, interval }, NULL))
		return error_os(errno, "cannot start the timer that watches memory and time");
	return NULL;
}

void budget_credit(uint64_t bytes_read)
{
	budget.bytes_read += bytes_read;
}

/* The rest of the first line that begins so, or NULL. */
static char *line_after(const char *path, const char *start)
{
	FILE *file = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	char *rest = NULL;
	size_t size = 0;

	if (!file)
		return NULL;
	while (!rest && getline(&line, &size, file) > 0)
		if (!strncmp(line, start, strlen(start)))
			rest = xstrndup(line + strlen(start), strcspn(line + strlen(start), "\n"));
	fclose(file);
	return rest;
}

uint64_t cgroup_memory_limit(const char *mount, const char *cgroup)
{
	AUTO_FREE char *folder = xasprintf("%s/", cgroup);
	uint64_t lowest = UINT64_MAX;

	for (char *slash; (slash = strrchr(folder, '/'));) {
		*slash = '\0';

		AUTO_FREE char *path = xasprintf("%s%s/memory.max", mount, folder);
		AUTO_FREE char *text = line_after(path, "");
		/* "max" reads as 0. */
		uint64_t limit = text ? strtoull(text, NULL, 10) : 0;

		if (limit)
			lowest = MIN(lowest, limit);
	}
	return lowest;
}

uint64_t memory_size_bytes(void)
{
	AUTO_FREE char *cgroup = line_after("/proc/self/cgroup", "0::");
	uint64_t limit = cgroup ? cgroup_memory_limit("/sys/fs/cgroup", cgroup) : UINT64_MAX;
	long pages = sysconf(_SC_PHYS_PAGES);

	return pages > 0 ? MIN(limit, (uint64_t)pages * getpagesize()) : limit;
}
