#include "push/queue.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/param.h>
#include <zlib.h>

#include "base/units.h"
#include "store/format.h"
#include "store/safe_path.h"
#include "store/series.h"

/* In place of a time in `passed_over`. */
#define NOT_A_RECORDING (UINT64_MAX - 1)

static void forget_files(struct queue *queue)
{
	vec_for_each(file, &queue->files)
		free(file->path);
	vec_deinit(&queue->files);
}

void queue_deinit(struct queue *queue)
{
	forget_files(queue);
	sent_list_deinit(&queue->sent);
	map_deinit(&queue->passed_over);
}

static void describe(struct queued_file *file, const char *name)
{
	const char *dot = strrchr(name, '.');
	AUTO_FREE char *stem = xstrndup(name, dot ? dot - name : 0);

	file->key = hash_mix(hash_string(name), file->status.st_size);
	file->key = hash_mix(file->key, file->status.st_mtim.tv_sec);
	file->key = hash_mix(file->key, file->status.st_mtim.tv_nsec);
	file->number = series_number_of(name, stem);
	if (file->number) {
		file->series = hash_string(stem);
		file->series_length = (int)(strlen(file->path) - strlen(name) + strlen(stem));
	}
}

/* One that cannot be read counts if its name says so, in order that the fault is reported. */
static bool is_recording(const struct queued_file *file)
{
	char magic[MAGIC_BYTES];
	gzFile in = gzopen(file->path, "re");

	if (!in)
		return errno != ENOENT && (file->number || !fnmatch("*.data", file->path, 0));

	bool has_magic = gzread(in, magic, sizeof(magic)) == sizeof(magic) &&
			 !memcmp(magic, FORMAT_MAGIC, sizeof(magic));

	gzclose(in);
	return has_magic;
}

/* What the sent list and the queue hold of the files that are still there. */
struct survivors {
	struct map sent, passed_over, highest_numbers;
};

static void consider(struct queue *queue, struct survivors *survivors, struct queued_file file)
{
	AUTO_FREE char *path = file.path;
	uint64_t retry_ns = map_get(&queue->passed_over, file.key);

	if (file.number > map_get(&survivors->highest_numbers, file.series))
		map_put(&survivors->highest_numbers, file.series, file.number);
	if (map_get(&queue->sent.files, file.key)) {
		map_put(&survivors->sent, file.key, true);
		return;
	}
	if (!retry_ns && !is_recording(&file))
		retry_ns = NOT_A_RECORDING;
	if (retry_ns)
		map_put(&survivors->passed_over, file.key, retry_ns);
	/* Also the hidden file of a recorder that was killed. */
	if (retry_ns <= clock_ns(CLOCK_MONOTONIC) &&
	    (file.number || !is_being_written(AT_FDCWD, path))) {
		file.path = TAKE(path);
		file.is_retry = retry_ns;
		vec_push(&queue->files, file);
	}
}

/* These leave no gap in the numbers. */
static void count_deleted_failures(struct queue *queue, const struct survivors *survivors)
{
	map_for_each(entry, &queue->passed_over) {
		if (entry->value == NOT_A_RECORDING || map_get(&survivors->passed_over, entry->key))
			continue;
		queue->sent.deleted_unsent++;
		sent_list_save(&queue->sent);
		notice("warning: a file that could not be sent has been deleted");
	}
}

/* If the files of a series were all removed, its next recorder has begun again at 1. */
static void notice_new_beginnings(struct queue *queue, const struct map *highest_numbers)
{
	vec_for_each(file, &queue->files)
		if (file->number && map_get(highest_numbers, file->series) <
					    map_get(&queue->sent.last_numbers, file->series))
			map_remove(&queue->sent.last_numbers, file->series);
}

static int by_path(const void *left, const void *right)
{
	return strverscmp(((const struct queued_file *)left)->path,
			  ((const struct queued_file *)right)->path);
}

struct error *queue_refresh(struct queue *queue)
{
	DIR *folder = opendir(queue->folder);
	struct survivors survivors = { 0 };
	const char *slash = queue->folder[strlen(queue->folder) - 1] == '/' ? "" : "/";

	if (!folder && errno != ENOENT)
		return error_os(errno, "cannot read %s", queue->folder);
	forget_files(queue);
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		struct queued_file file = { 0 };

		if (fstatat(dirfd(folder), entry->d_name, &file.status, 0) ||
		    !S_ISREG(file.status.st_mode))
			continue;
		file.path = xasprintf("%s%s%s", queue->folder, slash, entry->d_name);
		describe(&file, entry->d_name);
		consider(queue, &survivors, file);
	}
	if (folder)
		closedir(folder);
	vec_sort(&queue->files, by_path);
	notice_new_beginnings(queue, &survivors.highest_numbers);
	count_deleted_failures(queue, &survivors);
	map_deinit(&survivors.highest_numbers);
	map_deinit(&queue->sent.files);
	map_deinit(&queue->passed_over);
	queue->sent.files = survivors.sent;
	queue->passed_over = survivors.passed_over;
	return NULL;
}

void queue_count_deleted(struct queue *queue, const struct queued_file *file)
{
	uint64_t first = map_get(&queue->sent.last_numbers, file->series) + 1;

	if (file->number <= first)
		return;
	queue->sent.deleted_unsent += file->number - first;
	map_put(&queue->sent.last_numbers, file->series, file->number - 1);
	sent_list_save(&queue->sent);
	notice("warning: %" PRIu64 " file%s deleted unsent, from %.*s.%06" PRIu64 " on; "
	       "a higher --keep outlasts a longer outage",
	       file->number - first, file->number - first > 1 ? "s were" : " was",
	       file->series_length, file->path, first);
}

void queue_finish(struct queue *queue, const struct queued_file *file, uint64_t retry_ns)
{
	if (retry_ns) {
		map_put(&queue->passed_over, file->key, retry_ns);
	} else {
		map_put(&queue->sent.files, file->key, true);
		map_remove(&queue->passed_over, file->key);
	}
	if (file->number > map_get(&queue->sent.last_numbers, file->series))
		map_put(&queue->sent.last_numbers, file->series, file->number);
	sent_list_save(&queue->sent);
}
