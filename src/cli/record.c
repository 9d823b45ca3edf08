#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/stop_signals.h"
#include "base/units.h"
#include "cli/record_status.h"
#include "cli/snapshot_pace.h"
#include "cli/target_options.h"

extern const struct command record_command;

struct session {
	struct record_request request;
	struct recorder *recorder;
	struct sink *sink;
	struct record_status status;
	struct snapshot_pace pace;
	int signal_fd;
	bool was_interrupted;
	bool ended_by_itself; /* at a trigger or at --max-size, which spare the command */
};

static void session_deinit(struct session *session)
{
	record_status_clear(&session->status);
	if (session->sink)
		sink_destroy(session->sink);
	recorder_destroy(session->recorder);
	snapshot_pace_deinit(&session->pace);
	record_request_deinit(&session->request);
	close_pointee(&session->signal_fd);
}

static struct error *put_record(void *context, const struct record *record)
{
	struct session *session = context;

	if (record->type == RECORD_NOTE) {
		record_status_clear(&session->status);
		notice("%s",
		       catalog_string(recorder_catalog(session->recorder), record->note.text));
	}
	return sink_put(session->sink, record);
}

static struct error *switch_catalog(void *context, struct catalog *catalog)
{
	const struct session *session = context;

	return sink_switch_catalog(session->sink, catalog);
}

static struct error *write_snapshot(struct session *session, const char *occasion)
{
	record_status_clear(&session->status);
	if (!session->request.sink.flight_ns) {
		notice("SIGUSR2 only has an effect with --flight");
		return NULL;
	}
	TRY(recorder_checkpoint(session->recorder));

	/* Ending here would lose the buffer, which a later attempt may still save. */
	struct error *error = sink_snapshot(session->sink, occasion);

	notice("%s%s", error ? "" : "wrote ", error ? error->message : sink_path(session->sink));
	error_destroy(error);
	return NULL;
}

static struct error *answer_signals(struct session *session, bool *over)
{
	struct signalfd_siginfo received;

	while (read(session->signal_fd, &received, sizeof(received)) == sizeof(received)) {
		session->was_interrupted |= received.ssi_signo == SIGINT;
		if (received.ssi_signo == SIGUSR2)
			TRY(write_snapshot(session, NULL));
		else
			*over = true;
	}
	return NULL;
}

static struct error *answer_trigger(struct session *session, bool *over)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	snapshot_pace_add(&session->pace, recorder_take_trigger(session->recorder, *over));
	if (!*over && !snapshot_pace_is_due(&session->pace, now_ns))
		return NULL;

	AUTO_FREE char *cause = snapshot_pace_take(&session->pace, now_ns);

	if (!cause)
		return NULL;
	if (*over || !session->request.keep_running) {
		session->ended_by_itself |= !*over;
		*over = true;
		recorder_note(session->recorder, cause);
		return NULL;
	}
	record_status_clear(&session->status);
	notice("%s", cause);
	return write_snapshot(session, cause);
}

static void answer_size_limit(struct session *session, bool *over)
{
	if (*over || !sink_is_full(session->sink))
		return;

	AUTO_FREE char *note = xasprintf(
		"the recording ended when its file reached %s; raise --max-size, or use --rotate",
		format_size(session->request.sink.max_bytes).text);

	*over = session->ended_by_itself = true;
	recorder_note(session->recorder, note);
}

static struct error *record_until_over(struct session *session)
{
	struct recorder_progress progress = recorder_progress(session->recorder);

	record_status_begin(&session->status, &session->request, &progress);
	for (bool over = false; !over;) {
		TRY(recorder_step(session->recorder, &over));
		TRY(answer_signals(session, &over));
		answer_size_limit(session, &over);
		TRY(answer_trigger(session, &over));
		progress = recorder_progress(session->recorder);
		record_status_update(&session->status, &progress, session->sink);
	}
	record_status_clear(&session->status);
	return recorder_finish(session->recorder);
}

static struct error *run_record(int argc, char **argv, int *exit_status)
{
	CLEANUP(session_deinit) struct session session = { .signal_fd = -1 };

	TRY(record_request_parse(&session.request, &record_command, argc, argv));
	TRY(recorder_create(&session.request.recorder, &session.recorder));
	TRY(stop_signals_catch(SIGUSR2, &session.signal_fd));
	TRY(recorder_watch(session.recorder, session.signal_fd));
	session.pace.window_ns = session.request.sink.flight_ns;
	TRY(sink_create(&session.request.sink, recorder_catalog(session.recorder), &session.sink));
	TRY(recorder_start(session.recorder,
			   &(struct consumer){ .context = &session,
					       .put = put_record,
					       .switch_catalog = switch_catalog }));
	TRY(record_until_over(&session));
	if (!session.ended_by_itself)
		*exit_status = recorder_end_command(session.recorder, session.was_interrupted);

	struct recorder_progress progress = recorder_progress(session.recorder);

	record_status_summarize(&progress, session.sink, &session.request.sink);
	stop_set_finished(*exit_status);
	if (!session.request.sink.rotate_ns)
		record_print_finding(sink_path(session.sink));
	if (session.ended_by_itself) {
		sink_destroy(TAKE(session.sink));
		*exit_status = recorder_await_command(TAKE(session.recorder), session.signal_fd);
	}
	return NULL;
}

const struct command record_command = {
	.name = "record",
	.summary = "Record where each thread's time goes",
	.usage = "[target] [options] [-- COMMAND...]",
	.examples =
		"  offcpu record -p 4242 -d 10\n"
		"  offcpu record -p nginx -d 10\n"
		"  offcpu record -- ./server --port 8080\n"
		"  offcpu record -p 4242 --span handle_request\n"
		"  offcpu record -p 4242 --flight 30s --trigger 200ms --trigger-comm 'worker*'\n"
		"  offcpu record -G system.slice/redis-server.service --rotate 1m --keep 60\n",
	.options = { target_option_specs, record_option_specs },
	.operands_end_options = true,
	.id_options = "pt",
	.run = run_record,
};
