#include "record/perf/pmu.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "record/common/kernel_file.h"

/* A core PMU lists its CPUs in "cpus", unless it is the only one and has the traditional name.
 * Those of caches and memory controllers have a "cpumask" instead. */
static struct error *add_if_core(const char *directory, const char *name, pmu_vec *pmus)
{
	AUTO_FREE char *cpus_path = xasprintf("%s/%s/cpus", directory, name);
	AUTO_FREE char *type_path = xasprintf("%s/%s/type", directory, name);
	bool lists_cpus = access(cpus_path, F_OK) == 0;
	struct pmu pmu = { 0 };

	if (!lists_cpus && strcmp(name, "cpu") != 0)
		return NULL;

	long type = kernel_file_number(type_path, -1);

	if (type < 0 || type > UINT32_MAX)
		return error_new("cannot read the PMU's number in %s", type_path);
	pmu.type = type;
	snprintf(pmu.name, sizeof(pmu.name), "%.*s", (int)sizeof(pmu.name) - 1, name);
	if (lists_cpus)
		TRY(cpus_read(cpus_path, &pmu.cpus));
	else
		memset(&pmu.cpus, 0xff, sizeof(pmu.cpus));
	vec_push(pmus, pmu);
	return NULL;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct pmu *)a)->name, ((const struct pmu *)b)->name);
}

struct error *pmus_discover(const char *directory, pmu_vec *pmus)
{
	DIR *listing = opendir(directory);
	struct error *error = NULL;

	pmus->count = 0;
	if (!listing)
		return errno == ENOENT ? NULL : error_os(errno, "cannot list %s", directory);
	for (const struct dirent *entry; !error && (entry = readdir(listing));)
		if (entry->d_name[0] != '.')
			error = add_if_core(directory, entry->d_name, pmus);
	closedir(listing);
	vec_sort(pmus, compare_names);
	return error;
}

const struct pmu *pmus_find(const pmu_vec *pmus, int cpu)
{
	vec_for_each(pmu, pmus)
		if (cpus_has(&pmu->cpus, cpu))
			return pmu;
	return NULL;
}
