#include "store/series.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/units.h"
#include "store/format.h"
#include "store/safe_path.h"

enum {
	DIGITS_LEAST = 6,
	/* Eight are a date, which somebody put on a copy in order to keep it. */
	DIGITS_MOST = 7,
};

void series_deinit(struct series *series)
{
	vec_for_each(file, &series->files)
		free(file->name);
	vec_deinit(&series->files);
	series->bytes = 0;
}

uint64_t series_number_of(const char *entry, const char *name)
{
	size_t length = strlen(name);

	if (strncmp(entry, name, length) != 0 || entry[length] != '.')
		return 0;

	const char *digits = entry + length + 1;
	size_t count = strspn(digits, "0123456789");

	if (digits[count] || count < DIGITS_LEAST || count > DIGITS_MOST)
		return 0;
	return strtoull(digits, NULL, 10);
}

/* One that is cut within its first bytes counts too. */
static bool is_own_recording(int folder, const char *name, struct stat *status)
{
	char magic[MAGIC_BYTES];

	if (fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status->st_mode) ||
	    !owner_is_trusted(status->st_uid))
		return false;

	AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, magic, sizeof(magic));

	return size >= 0 && !memcmp(magic, FORMAT_MAGIC, size);
}

static void adopt(struct series *series, int folder, const char *name, uint64_t number)
{
	struct series_file file = { .number = number };

	if (!is_own_recording(folder, name, &file.status))
		return;
	file.name = xstrdup(name);
	series->bytes += file.status.st_size;
	vec_push(&series->files, file);
}

static int compare_written(const struct series_file *a, const struct series_file *b)
{
	return COMPARE(a->status.st_mtim.tv_sec, b->status.st_mtim.tv_sec)
		       ?: COMPARE(a->status.st_mtim.tv_nsec, b->status.st_mtim.tv_nsec);
}

static int compare_files(const void *left, const void *right)
{
	const struct series_file *a = left, *b = right;

	return COMPARE(a->number, b->number) ?: compare_written(a, b);
}

/* By number, since clocks jump. An unfinished file follows the last that was written before it. */
static void sort_files(struct series *series)
{
	vec_for_each(unfinished, &series->files) {
		if (unfinished->number)
			continue;
		vec_for_each(file, &series->files)
			if (compare_written(file, unfinished) <= 0)
				unfinished->number = MAX(unfinished->number, file->number);
	}
	vec_sort(&series->files, compare_files);
}

bool series_find(struct series *series, int folder, const char *own_name)
{
	struct dirent **entries;
	int count = scandirat(folder, ".", &entries, NULL, NULL);
	bool is_shared = false;

	series_deinit(series);
	series->next_number = 1;
	for (int i = 0; i < count; i++) {
		AUTO_FREE struct dirent *entry = entries[i];
		const char *name = entry->d_name;
		uint64_t number = series_number_of(name, series->name);

		series->next_number = MAX(series->next_number, number + 1);
		if (number) {
			adopt(series, folder, name, number);
		} else if (is_hidden_name_of(name, series->name) &&
			   strcmp(name, own_name ?: "") != 0) {
			if (is_being_written(folder, name))
				is_shared = true;
			else
				adopt(series, folder, name, 0);
		}
	}
	if (count >= 0)
		free(entries);
	sort_files(series);
	return is_shared;
}

char *series_next_name(struct series *series)
{
	return xasprintf("%s.%0*" PRIu64, series->name, DIGITS_LEAST, series->next_number++);
}

void series_add(struct series *series, int folder, const char *name)
{
	struct series_file file = { 0 };

	if (fstatat(folder, name, &file.status, AT_SYMLINK_NOFOLLOW))
		return;
	file.name = xstrdup(name);
	series->bytes += file.status.st_size;
	vec_push(&series->files, file);
}

static void remove_oldest(struct series *series, int folder)
{
	struct series_file *oldest = series->files.items;
	struct stat status;

	if (!fstatat(folder, oldest->name, &status, AT_SYMLINK_NOFOLLOW) &&
	    same_file(&status, &oldest->status) && status.st_size == oldest->status.st_size)
		unlinkat(folder, oldest->name, 0);
	series->bytes -= oldest->status.st_size;
	free(oldest->name);
	memmove(oldest, oldest + 1, --series->files.count * sizeof(*oldest));
}

/* Those that were moved away or deleted take no room here any more. */
static void forget_missing(struct series *series, int folder)
{
	size_t kept = 0;

	vec_for_each(file, &series->files) {
		if (!faccessat(folder, file->name, F_OK, AT_EACCESS)) {
			series->files.items[kept++] = *file;
			continue;
		}
		series->bytes -= file->status.st_size;
		free(file->name);
	}
	series->files.count = kept;
}

void series_prune(struct series *series, int folder)
{
	const struct series_limits *limits = &series->limits;

	while (limits->files && series->files.count > limits->files)
		remove_oldest(series, folder);
	if (!limits->bytes || series->bytes <= limits->bytes)
		return;
	forget_missing(series, folder);
	while (series->bytes > limits->bytes && series->files.count > 1) {
		if (!series->said_full)
			notice("the numbered files of %s have reached %s, so the oldest are "
			       "removed "
			       "from now on; see --max-size",
			       series->name, format_size(limits->bytes).text);
		series->said_full = true;
		remove_oldest(series, folder);
	}
}
