#include "push/sent_list.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "store/safe_path.h"

#define HEADING "offcpu-sent-list 1"
#define DELIVERY "delivery "

enum {
	/* Beyond one for each file that is still there. A run of the recorder takes one. */
	TIMES_KEPT = 1000,
	FILE_BYTES_LIMIT = 64 << 20,
	NUMBERS_MOST = 3,
};

static bool take_entry(struct sent_list *list, const char *kind, const uint64_t *numbers,
		       size_t count)
{
	if (!strcmp(kind, "time") && count == 3)
		vec_push(&list->times, (struct sent_time){ .recording_id = numbers[0],
							   .time = { .from_ns = numbers[1],
								     .to_ns = numbers[2] } });
	else if (!strcmp(kind, "file") && count == 1)
		map_put(&list->files, numbers[0], true);
	else if (!strcmp(kind, "series") && count == 2 && numbers[1])
		map_put(&list->last_numbers, numbers[0], numbers[1]);
	else if (!strcmp(kind, "deleted") && count == 1)
		list->deleted_unsent = numbers[0];
	else if (!strcmp(kind, "batch") && count == 2)
		list->batch_hash = numbers[0], list->batch_requests = numbers[1];
	else
		return false;
	return true;
}

static bool take_line(struct sent_list *list, char *line)
{
	char *rest = NULL;
	const char *kind = strtok_r(line, " \t", &rest);
	uint64_t numbers[NUMBERS_MOST];
	size_t count = 0;

	for (char *word, *end; (word = strtok_r(NULL, " \t", &rest));) {
		if (count == NUMBERS_MOST)
			return false;
		numbers[count++] = strtoull(word, &end, 10);
		if (*end)
			return false;
	}
	return !kind || take_entry(list, kind, numbers, count);
}

static struct error *read_entries(struct sent_list *list, size_t size)
{
	AUTO_FREE char *text = xcalloc(size + 1, 1);
	char *rest = text;
	bool is_ours = true;

	if (read(list->lock, text, size) < 0)
		return error_os(errno, "cannot read %s", list->path);
	if (size && strcmp(text_trim(strsep(&rest, "\n")), HEADING) != 0)
		return error_new("cannot use %s: it is not a list that offcpu push has written",
				 list->path);
	for (int number = 2; rest; number++) {
		char *line = text_trim(strsep(&rest, "\n"));
		bool begins_part = !strncmp(line, DELIVERY, strlen(DELIVERY));

		if (begins_part)
			is_ours = strtoull(line + strlen(DELIVERY), NULL, 10) == list->delivery;
		if (!is_ours && line[0])
			vec_push(&list->other_deliveries, xstrdup(line));
		else if (!begins_part && !take_line(list, line))
			return error_new("cannot use %s: line %d is damaged. Remove the file to "
					 "send everything again",
					 list->path, number);
	}
	return NULL;
}

static void write_entries(const struct sent_list *list, FILE *out)
{
	size_t kept = MIN(list->times.count, TIMES_KEPT + list->files.count);

	fputs(HEADING "\n", out);
	vec_for_each(line, &list->other_deliveries)
		fprintf(out, "%s\n", *line);
	fprintf(out, DELIVERY "%" PRIu64 "\n", list->delivery);
	fprintf(out, "deleted %" PRIu64 "\nbatch %" PRIu64 " %" PRIu64 "\n", list->deleted_unsent,
		list->batch_hash, list->batch_requests);
	for (size_t i = list->times.count - kept; i < list->times.count; i++) {
		const struct sent_time *sent = &list->times.items[i];

		fprintf(out, "time %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", sent->recording_id,
			sent->time.from_ns, sent->time.to_ns);
	}
	map_for_each(entry, &list->last_numbers)
		fprintf(out, "series %" PRIu64 " %" PRIu64 "\n", entry->key, entry->value);
	map_for_each(entry, &list->files)
		fprintf(out, "file %" PRIu64 "\n", entry->key);
}

/* The new file is locked before it gets the name, so the name never stands for an unlocked one. */
static struct error *replace_file(struct sent_list *list)
{
	AUTO_FREE char *next = xasprintf("%s.new", list->path);

	unlink(next);

	AUTO_CLOSE int fd = open(next, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	FILE *out = fd < 0 ? NULL : fdopen(dup(fd), "w");

	if (out) {
		(void)flock(fd, LOCK_EX | LOCK_NB);
		write_entries(list, out);
	}
	if (!out || (ferror(out) | fclose(out)) || fdatasync(fd) || rename(next, list->path)) {
		int errnum = errno;

		unlink(next);
		return error_os(errnum, "cannot write %s", list->path);
	}
	close(list->lock);
	list->lock = TAKE_FD(fd);
	return NULL;
}

struct error *sent_list_init(struct sent_list *list, const char *path, uint64_t delivery)
{
	struct stat opened, named;

	*list = (struct sent_list){ .path = xstrdup(path), .delivery = delivery };
	list->lock = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
	if (list->lock < 0 || fstat(list->lock, &opened))
		return error_wrap(
			error_os(errno, "%s", path),
			"cannot note what is sent; choose another place with --sent-list");
	if (!S_ISREG(opened.st_mode) || !owner_is_trusted(opened.st_uid) ||
	    opened.st_size > FILE_BYTES_LIMIT)
		return error_new("cannot use %s: it is not a file of this user's, of up to 64 MiB",
				 path);
	if ((flock(list->lock, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) || stat(path, &named) ||
	    !same_file(&opened, &named))
		return error_new("another offcpu push is sending the same files; it holds %s",
				 path);
	TRY(read_entries(list, opened.st_size));
	return replace_file(list);
}

void sent_list_deinit(struct sent_list *list)
{
	free(list->path);
	close_pointee(&list->lock);
	vec_for_each(line, &list->other_deliveries)
		free(*line);
	vec_deinit(&list->other_deliveries);
	vec_deinit(&list->times);
	map_deinit(&list->files);
	map_deinit(&list->last_numbers);
}

void sent_list_save(struct sent_list *list)
{
	struct error *error = list->path ? replace_file(list) : NULL;

	if (error && !list->cannot_save)
		notice("warning: %s. Sending goes on, but a restart would repeat it",
		       error->message);
	list->cannot_save = error;
	error_destroy(error);
}

void sent_list_add(struct sent_list *list, const struct sent_time *sent)
{
	struct sent_time joined = *sent;
	size_t kept = 0;

	vec_for_each(old, &list->times) {
		if (old->recording_id != sent->recording_id ||
		    old->time.to_ns < sent->time.from_ns || old->time.from_ns > sent->time.to_ns) {
			list->times.items[kept++] = *old;
			continue;
		}
		joined.time.from_ns = MIN(joined.time.from_ns, old->time.from_ns);
		joined.time.to_ns = MAX(joined.time.to_ns, old->time.to_ns);
	}
	list->times.count = kept;
	vec_push(&list->times, joined);
}

/* No two of a recording's times touch, so one pass finds each end. */
struct interval sent_list_next_unsent(const struct sent_list *list, uint64_t recording_id,
				      struct interval time)
{
	vec_for_each(sent, &list->times)
		if (sent->recording_id == recording_id && sent->time.from_ns <= time.from_ns &&
		    time.from_ns < sent->time.to_ns)
			time.from_ns = MIN(sent->time.to_ns, time.to_ns);
	vec_for_each(sent, &list->times)
		if (sent->recording_id == recording_id && sent->time.from_ns > time.from_ns)
			time.to_ns = MIN(time.to_ns, sent->time.from_ns);
	return time;
}
