#include "push/sender.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#include "push/batch.h"
#include "push/process.h"

#define FIRST_BACKOFF_NS (500 * NS_PER_MS)
#define LONGEST_BACKOFF_NS (30 * NS_PER_S)
/* Without --follow, somebody is waiting for the end. */
#define PATIENCE_NS (60 * NS_PER_S)

enum {
	PATIENCE_ATTEMPTS = 5,
	/* Then each tenth failure is logged. */
	LOGGED_ATTEMPTS = 3,
};

/* A file on its way. */
struct delivery {
	const struct sender *sender;
	const char *path;
	struct sent_list *sent;
	uint64_t accepted, refused; /* requests; one that was partly accepted counts as both */
	uint64_t bytes;
};

/* With jitter, so that a fleet does not return all at once. */
static uint64_t delay_before_retry_ns(const struct answer *answer, unsigned attempt)
{
	uint64_t backoff_ns = MIN(FIRST_BACKOFF_NS << MIN(attempt - 1, 16), LONGEST_BACKOFF_NS);
	uint64_t jitter_ns = arc4random_uniform(backoff_ns / 2 / NS_PER_US) * NS_PER_US;

	return answer->retry_after_ns ? answer->retry_after_ns + MIN(jitter_ns, FIRST_BACKOFF_NS)
				      : backoff_ns / 2 + jitter_ns;
}

static void take_verdict(struct delivery *delivery, const struct answer *answer, size_t size)
{
	if (answer->verdict == VERDICT_REFUSED)
		notice("the receiver refused %s: %s", delivery->path, answer->message);
	else if (answer->rejected_profiles)
		notice("the receiver rejected %" PRIu64 " of the profiles in %s: %s",
		       answer->rejected_profiles, delivery->path, answer->message);
	else if (answer->message)
		notice("warning from the receiver about %s: %s", delivery->path, answer->message);
	delivery->accepted += answer->verdict == VERDICT_ACCEPTED;
	delivery->refused += answer->verdict == VERDICT_REFUSED || answer->rejected_profiles;
	delivery->bytes += size;
}

/* *is_settled stays false if a stop is asked for first. */
static struct error *send_request(struct delivery *delivery, const struct request *request,
				  bool *is_settled)
{
	const struct sender *sender = delivery->sender;
	const char *url = sender->settings->shown_url;
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS;

	for (unsigned attempt = 1; !process_is_stopping(); attempt++) {
		CLEANUP(answer_deinit)
		struct answer answer = receiver_post(sender->receiver, request->query,
						     request->body, request->size);

		if (answer.verdict == VERDICT_WRONG_SETTINGS)
			return error_new("cannot send to %s: %s", url, answer.message);
		if (answer.verdict != VERDICT_RETRY) {
			take_verdict(delivery, &answer, request->size);
			*is_settled = true;
			break;
		}

		uint64_t delay_ns = delay_before_retry_ns(&answer, attempt);

		if (!sender->options->follow &&
		    (attempt == PATIENCE_ATTEMPTS ||
		     clock_ns(CLOCK_MONOTONIC) + delay_ns > deadline_ns))
			return error_new(
				"cannot send %s to %s: %s. Try again later; --follow never "
				"stops trying",
				delivery->path, url, answer.message);
		if (attempt == 1)
			sent_list_save(delivery->sent);
		if ((attempt <= LOGGED_ATTEMPTS || attempt % 10 == 0) && !process_is_stopping())
			notice("cannot send to %s: %s. Trying again in %s", url, answer.message,
			       format_duration(delay_ns).text);
		process_sleep_until_stop(delay_ns);
	}
	return NULL;
}

static struct error *send_batch(struct delivery *delivery, const struct batch *batch,
				bool *is_settled)
{
	struct sent_list *sent = delivery->sent;
	size_t next = sent->batch_hash == batch->hash ? sent->batch_requests : 0;

	delivery->accepted += next;
	for (*is_settled = true; next < batch->requests.count; next++) {
		*is_settled = false;
		TRY(send_request(delivery, &batch->requests.items[next], is_settled));
		if (!*is_settled)
			return NULL;
		if (delivery->accepted) {
			sent->batch_hash = batch->hash;
			sent->batch_requests = next + 1;
		}
	}
	/* What was refused altogether may be offered again once the receiver has been mended. */
	if (batch->covers.time.from_ns < batch->covers.time.to_ns &&
	    (delivery->accepted || !delivery->refused))
		sent_list_add(sent, &batch->covers);
	return NULL;
}

static enum outcome outcome_of_unread(const char *path, struct error *error)
{
	enum outcome outcome = process_is_stopping() ? OUTCOME_STOPPED
			       : faccessat(AT_FDCWD, path, F_OK, AT_EACCESS) && errno == ENOENT
				       ? OUTCOME_GONE
				       : OUTCOME_UNREADABLE;

	if (outcome == OUTCOME_UNREADABLE)
		notice("%s", error->message);
	error_destroy(error);
	return outcome;
}

struct error *sender_send(const struct sender *sender, const char *path, struct sent_list *sent,
			  enum outcome *outcome)
{
	struct delivery delivery = { .sender = sender, .path = path, .sent = sent };
	uint64_t new_ns = 0;

	for (bool is_over = false; !is_over;) {
		CLEANUP(batch_deinit) struct batch batch = { 0 };
		struct error *error =
			batch_make(&batch, path, &sender->options->input, sender->settings, sent);
		bool is_settled;

		*outcome = error ? outcome_of_unread(path, error) : OUTCOME_STOPPED;
		if (error)
			return NULL;
		TRY(send_batch(&delivery, &batch, &is_settled));
		if (!is_settled)
			return NULL;
		new_ns += batch.covers.time.to_ns - batch.covers.time.from_ns;
		is_over = batch.ends_file || (delivery.refused && !delivery.accepted);
	}
	if (delivery.refused)
		*outcome = delivery.accepted ? OUTCOME_PARTLY_REFUSED : OUTCOME_FAILED;
	else
		*outcome = new_ns ? OUTCOME_SENT : OUTCOME_SENT_BEFORE;
	if (*outcome == OUTCOME_SENT)
		notice("sent %s: %s in %s", path, format_duration(new_ns).text,
		       format_size(delivery.bytes).text);
	return NULL;
}
