/* offcpu-push, which `offcpu push` executes. It alone is linked with libcurl. */
#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#include "output/words/wording.h"
#include "push/process.h"
#include "push/queue.h"
#include "push/sender.h"

#define FOLDER_POLL_NS (500 * NS_PER_MS)
/* Reading a file can fail for a while, as when memory is short. */
#define LONGEST_REREAD_PAUSE_S 120

struct push {
	struct push_options options;
	struct settings settings;
	struct sender sender;
	VEC(const char *) files;
	VEC(struct queue) queues;
	uint64_t outcomes[OUTCOME_COUNT];
};

static void push_deinit(struct push *push)
{
	vec_for_each(queue, &push->queues)
		queue_deinit(queue);
	vec_deinit(&push->queues);
	vec_deinit(&push->files);
	receiver_destroy(push->sender.receiver);
	settings_deinit(&push->settings);
	push_options_deinit(&push->options);
}

static struct error *sort_operands(struct push *push)
{
	const struct push_options *options = &push->options;

	vec_for_each(path, &options->input.paths) {
		struct stat status;

		if (stat(*path, &status))
			return error_wrap(error_os(errno, "%s", *path), "cannot send%s",
					  options->follow ? " (--follow takes the files' folder)"
							  : "");
		if (S_ISDIR(status.st_mode))
			vec_push(&push->queues, (struct queue){ .folder = *path, .sent.lock = -1 });
		else
			vec_push(&push->files, *path);
	}
	if (options->follow && !push->queues.count)
		return error_usage("--follow needs the folder that `record --rotate` writes to");
	if (options->sent_list && push->queues.count != 1)
		return error_usage("--sent-list is for one folder");
	if (filter_has_range(&options->input.filter) &&
	    (push->queues.count || push->files.count > 1))
		return error_usage("--time is for one file");
	return NULL;
}

static struct error *drop_privileges(struct push *push)
{
	CLEANUP(path_needs_deinit) path_needs needs = { 0 };
	int folder_mode = R_OK | X_OK | (push->options.sent_list ? 0 : W_OK);

	vec_for_each(path, &push->files)
		vec_push(&needs, (struct path_need){ .path = *path, .mode = R_OK });
	vec_for_each(queue, &push->queues) {
		TRY(queue_refresh(queue));
		vec_push(&needs, (struct path_need){ .path = queue->folder, .mode = folder_mode });
		vec_for_each(file, &queue->files)
			vec_push(&needs, (struct path_need){ .path = file->path, .mode = R_OK });
	}
	if (push->options.sent_list)
		vec_push(&needs, (struct path_need){ .path = push->options.sent_list,
						     .mode = R_OK | W_OK });
	return process_drop_privileges(&needs);
}

/* Of what goes where, in whatever order it was given. Not of tokens, which are replaced now and
 * then. */
static uint64_t hash_of_delivery(const struct push *push)
{
	const struct filter *filter = &push->options.input.filter;
	uint64_t hash = hash_string(push->settings.shown_url);

	vec_for_each(header, &push->settings.headers)
		if (!strcasecmp(header->key, "X-Scope-OrgID"))
			hash += hash_mix(hash_string("tenant"), hash_string(header->text));
	vec_for_each(pid, &filter->pids)
		hash += hash_mix(hash_string("pid"), *pid);
	vec_for_each(tid, &filter->tids)
		hash += hash_mix(hash_string("tid"), *tid);
	vec_for_each(comm, &filter->comms)
		hash += hash_mix(hash_string("comm"), hash_string(*comm));
	vec_for_each(container, &filter->containers)
		hash += hash_mix(hash_string("container"), hash_string(*container));
	return hash_mix(hash, key_of_two(filter->states, filter->no_idle));
}

/* By default each delivery has a file of its own, so that several can run at once. */
static struct error *open_sent_lists(struct push *push)
{
	uint64_t delivery = hash_of_delivery(push);

	vec_for_each(queue, &push->queues) {
		AUTO_FREE char *path =
			xasprintf("%s/.offcpu-sent-%016" PRIx64, queue->folder, delivery);

		TRY(sent_list_init(&queue->sent, push->options.sent_list ?: path, delivery));
	}
	return NULL;
}

/* Files that are named are always sent, but time that two of them hold only once. */
static struct error *send_files(struct push *push)
{
	CLEANUP(sent_list_deinit) struct sent_list sent = { .lock = -1 };

	vec_for_each(path, &push->files) {
		enum outcome outcome;

		TRY(sender_send(&push->sender, *path, &sent, &outcome));
		if (outcome == OUTCOME_GONE)
			notice("cannot send %s: it has been deleted", *path);
		push->outcomes[outcome == OUTCOME_GONE ? OUTCOME_FAILED : outcome]++;
		if (outcome == OUTCOME_STOPPED)
			break;
	}
	return NULL;
}

/* The pause is the file's age, so it doubles. OTLP forbids repeating a request that was refused. */
static uint64_t retry_ns_after(const struct queued_file *file, enum outcome outcome)
{
	time_t age_s = time(NULL) - file->status.st_ctime;

	if (outcome == OUTCOME_UNREADABLE)
		return clock_ns(CLOCK_MONOTONIC) +
		       MIN(MAX(age_s, 1), LONGEST_REREAD_PAUSE_S) * NS_PER_S;
	return outcome == OUTCOME_FAILED ? UINT64_MAX : 0;
}

static struct error *send_queue(struct push *push, struct queue *queue)
{
	TRY(queue_refresh(queue));
	vec_for_each(file, &queue->files) {
		enum outcome outcome = OUTCOME_STOPPED;

		queue_count_deleted(queue, file);

		struct error *error =
			sender_send(&push->sender, file->path, &queue->sent, &outcome);

		push->outcomes[outcome]++;
		if (outcome == OUTCOME_STOPPED) {
			sent_list_save(&queue->sent);
			return error;
		}
		/* One that is gone is counted by the gap that it leaves. */
		if (outcome == OUTCOME_GONE)
			continue;
		push->outcomes[OUTCOME_UNREADABLE] -= file->is_retry;
		queue_finish(queue, file, retry_ns_after(file, outcome));
	}
	return NULL;
}

static struct error *send_all(struct push *push)
{
	if (push->options.follow)
		notice("sending to %s until stopped", push->settings.shown_url);
	TRY(send_files(push));
	do {
		vec_for_each(queue, &push->queues)
			TRY(send_queue(push, queue));
	} while (push->options.follow && !process_sleep_until_stop(FOLDER_POLL_NS));
	if (push->outcomes[OUTCOME_STOPPED] && !push->options.follow)
		return error_new("stopped before all was sent");
	return NULL;
}

static void append_count(char **text, uint64_t count, const char *what)
{
	if (count)
		text_append(text, ", %" PRIu64 " %s", count, what);
}

static void summarize(const struct push *push)
{
	const uint64_t *outcomes = push->outcomes;
	AUTO_FREE char *text = xasprintf("%" PRIu64 " file%s sent", outcomes[OUTCOME_SENT],
					 outcomes[OUTCOME_SENT] == 1 ? "" : "s");
	uint64_t earlier = outcomes[OUTCOME_SENT_BEFORE], deleted = 0;

	vec_for_each(queue, &push->queues)
		deleted += queue->sent.deleted_unsent;
	append_count(&text, earlier, "with nothing new");
	append_count(&text, outcomes[OUTCOME_PARTLY_REFUSED], "partly refused");
	append_count(&text, outcomes[OUTCOME_FAILED] + outcomes[OUTCOME_UNREADABLE],
		     "refused or unreadable");
	append_count(&text, deleted, "deleted unsent in all");
	notice("%s", text);
}

static struct error *run(int argc, char **argv, int *exit_status)
{
	CLEANUP(push_deinit)
	struct push push = { .sender = { .options = &push.options, .settings = &push.settings } };

	TRY(push_options_parse(&push.options, argc, argv));
	TRY(sort_operands(&push));
	TRY(drop_privileges(&push));
	TRY(settings_read(&push.settings, &push.options));
	TRY(open_sent_lists(&push));
	TRY(receiver_create(&push.settings, &push.sender.receiver));
	process_catch_stop();

	struct error *error = send_all(&push);

	summarize(&push);
	/* A service that is stopped has not failed. */
	*exit_status = !push.options.follow &&
		       (push.outcomes[OUTCOME_FAILED] || push.outcomes[OUTCOME_UNREADABLE] ||
			push.outcomes[OUTCOME_PARTLY_REFUSED]);
	return error;
}

int main(int argc, char **argv)
{
	int exit_status = 0;
	struct error *error = run(argc, argv, &exit_status);

	if (error) {
		notice("%s", error->message);
		exit_status = error->usage ? 2 : 1;
		error_destroy(error);
	}
	return exit_status;
}
