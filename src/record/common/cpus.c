#include "record/common/cpus.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "record/common/kernel_file.h"

/* Reads a number with the spaces around it. One that is too large comes back as CPUS_MAX. */
static bool read_cpu(const char **next, int *cpu)
{
	const char *digits = text_skip_spaces(*next);
	char *end;

	if (!isdigit((unsigned char)*digits))
		return false;

	unsigned long number = strtoul(digits, &end, 10);

	*cpu = number < CPUS_MAX ? (int)number : CPUS_MAX;
	*next = text_skip_spaces(end);
	return true;
}

static bool read_range(const char **next, int *first, int *last)
{
	if (!read_cpu(next, first))
		return false;
	*last = *first;
	if (**next != '-')
		return true;
	++*next;
	return read_cpu(next, last);
}

struct error *cpus_parse(const char *text, struct cpus *cpus)
{
	memset(cpus, 0, sizeof(*cpus));
	for (const char *next = text;; next++) {
		int first, last;

		if (!read_range(&next, &first, &last) || (*next && *next != ','))
			return error_usage("'%s' is not a list of CPUs; write it like 0-3,8", text);
		if (first == CPUS_MAX || last == CPUS_MAX)
			return error_usage("'%s' goes past the highest CPU number, %d", text,
					   CPUS_MAX - 1);
		if (last < first)
			return error_usage("the CPU range %d-%d runs backwards; write %d-%d", first,
					   last, last, first);
		for (int cpu = first; cpu <= last; cpu++)
			cpus_add(cpus, cpu);
		if (!*next)
			return NULL;
	}
}

struct error *cpus_read(const char *path, struct cpus *cpus)
{
	AUTO_FREE char *line = NULL;

	memset(cpus, 0, sizeof(*cpus));
	TRY(kernel_file_read_line(path, &line));
	if (!line[0])
		return NULL;

	struct error *error = cpus_parse(line, cpus);

	if (error)
		error->usage = false;
	return error_wrap(error, "cannot read %s", path);
}

struct error *cpus_read_online(struct cpus *cpus)
{
	return cpus_read("/sys/devices/system/cpu/online", cpus);
}

int cpus_next(const struct cpus *cpus, int previous)
{
	for (int cpu = previous + 1; cpu < CPUS_MAX; cpu++)
		if (cpus_has(cpus, cpu))
			return cpu;
	return -1;
}

char *cpus_format(const struct cpus *cpus)
{
	char *text = xcalloc(CPUS_MAX, sizeof("8191,"));
	char *end = text;

	for (int cpu = cpus_next(cpus, -1); cpu >= 0; cpu = cpus_next(cpus, cpu)) {
		int first = cpu;

		while (cpu + 1 < CPUS_MAX && cpus_has(cpus, cpu + 1))
			cpu++;
		end += sprintf(end, "%s%d", end == text ? "" : ",", first);
		if (cpu > first)
			end += sprintf(end, "-%d", cpu);
	}
	return xreallocarray(text, end - text + 1, 1);
}
