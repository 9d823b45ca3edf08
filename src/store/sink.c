#include "store/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/give_up.h"
#include "base/units.h"
#include "store/destination.h"
#include "store/encoder.h"
#include "store/flight.h"
#include "store/preamble.h"
#include "store/schema.h"

struct sink {
	struct sink_options options;
	struct catalog *catalog;
	struct destination *destination;
	struct rules rules;
	struct encoder *encoder;
	byte_vec blocks;           /* from the encoder, not yet passed on */
	struct preamble *preamble; /* NULL for a plain file */
	struct flight flight;      /* in use if it has a window */
	uint64_t start_ns, next_rotation_ns;
	uint64_t snapshot_end_ns; /* of the last one with an occasion */
	/* Of a series: where the open file starts, and the last checkpoint that it holds. */
	uint64_t file_start_ns, file_end_ns;
	uint64_t saved_ns;     /* the length of its finished files together */
	uint64_t saved_end_ns; /* where the last of those ends */
	struct error *outage;  /* why it has a gap, until a file holds time again */
	bool is_dropping;      /* it has no file until the next checkpoint */
	char *unfinished_path; /* for set_unfinished_file() */
	bool started;          /* the first checkpoint has been passed on */
	/* A file or segment has ended. The next waits for a record, lest it be empty. */
	bool between_parts;
	uint64_t inconsistent; /* since the last checkpoint */
	bool noted_inconsistency;
};

static const struct record end_of_part = { .type = RECORD_END };

struct error *sink_create(const struct sink_options *options, struct catalog *catalog,
			  struct sink **created)
{
	enum destination_use use = options->rotate_ns   ? DESTINATION_NUMBERS
				   : options->flight_ns ? DESTINATION_BOTH
							: DESTINATION_PATH;
	struct destination *destination;

	*created = NULL;
	if (options->rotate_ns && options->flight_ns)
		return error_usage("--rotate and --flight exclude each other");
	TRY(destination_create(options->path, use,
			       (struct series_limits){ options->keep, options->max_bytes },
			       &destination));

	struct sink *sink = xcalloc(1, sizeof(*sink));

	sink->options = *options;
	sink->catalog = catalog;
	sink->destination = destination;
	sink->encoder = encoder_create(catalog, &sink->blocks);
	sink->next_rotation_ns = options->rotate_ns;
	sink->flight.window_ns = options->flight_ns;
	sink->flight.limit_bytes = options->flight_bytes ?: FLIGHT_DEFAULT_BYTES;
	if (options->rotate_ns || options->flight_ns)
		sink->preamble = preamble_create();
	*created = sink;
	return NULL;
}

void sink_destroy(struct sink *sink)
{
	if (!sink)
		return;
	if (sink->options.all_or_nothing) {
		destination_discard(sink->destination);
		set_unfinished_file(NULL);
	}
	free(sink->unfinished_path);
	error_destroy(sink->outage);
	destination_destroy(sink->destination);
	rules_deinit(&sink->rules);
	encoder_destroy(sink->encoder);
	preamble_destroy(sink->preamble);
	flight_deinit(&sink->flight);
	vec_deinit(&sink->blocks);
	free(sink);
}

static struct error *pass_on_blocks(struct sink *sink)
{
	if (sink->flight.window_ns) {
		flight_append(&sink->flight, &sink->blocks);
		return NULL;
	}
	TRY(destination_write(sink->destination, &sink->blocks));
	sink->blocks.count = 0;
	return NULL;
}

static struct error *write_opening(struct sink *sink)
{
	TRY(destination_begin(sink->destination));
	if (sink->options.all_or_nothing && destination_hidden_path(sink->destination)) {
		sink->unfinished_path = xstrdup(destination_hidden_path(sink->destination));
		set_unfinished_file(sink->unfinished_path);
	}
	TRY(pass_on_blocks(sink));
	if (sink->options.rotate_ns || sink->options.all_or_nothing)
		return NULL;
	return destination_take_path(sink->destination);
}

/* Begins a file or a segment with the blocks at hand, which reach up to its first checkpoint. */
static struct error *begin_part(struct sink *sink)
{
	if (sink->flight.window_ns) {
		flight_begin_segment(&sink->flight, sink->rules.checkpoint_ns, &sink->blocks);
		encoder_restart(sink->encoder, sink->catalog);
		return NULL;
	}

	struct error *error = write_opening(sink);

	if (error)
		destination_discard(sink->destination);
	return error;
}

static void encode(void *encoder, const struct record *record)
{
	encoder_put(encoder, record);
}

static struct record note_of(struct sink *sink, char *owned_text)
{
	struct record note = { .type = RECORD_NOTE };

	note.note.text = catalog_add_string(sink->catalog, owned_text);
	free(owned_text);
	return note;
}

/* In a block of its own, which leaves the stream in the buffer as it is. */
static struct error *write_aside(struct sink *sink, const struct record *record)
{
	byte_vec blocks = { 0 };
	struct encoder *encoder = encoder_create(sink->catalog, &blocks);

	encoder_put(encoder, record);
	encoder_restart(encoder, sink->catalog);
	encoder_destroy(encoder);

	struct error *error = destination_write(sink->destination, &blocks);

	vec_deinit(&blocks);
	return error;
}

static void put_gap_note(struct sink *sink)
{
	struct record note = note_of(
		sink, xasprintf("%s before this file was not recorded: %s",
				format_duration(sink->file_start_ns - sink->saved_end_ns).text,
				sink->outage->message));

	encoder_put(sink->encoder, &note);
}

static struct error *begin_later_part(struct sink *sink)
{
	sink->between_parts = false;
	sink->file_start_ns = sink->file_end_ns = sink->rules.checkpoint_ns;
	encoder_restart(sink->encoder, sink->catalog);
	sink->blocks.count = 0;
	preamble_replay(sink->preamble, &sink->rules, encode, sink->encoder);
	TRY(begin_part(sink));
	if (sink->outage)
		put_gap_note(sink);
	return NULL;
}

static struct error *finish_numbered_file(struct sink *sink)
{
	TRY(destination_take_number(sink->destination));
	TRY(destination_close(sink->destination));
	sink->saved_ns += sink->file_end_ns - sink->file_start_ns;
	sink->saved_end_ns = sink->file_start_ns = sink->file_end_ns;
	return NULL;
}

/* Ends the file of a series at the last checkpoint that reached it. */
static struct error *salvage_file(struct sink *sink)
{
	TRY(destination_rewind(sink->destination));
	TRY(write_aside(sink, &end_of_part));
	return finish_numbered_file(sink);
}

/* A series outlives a full disk. Takes the error, if there is one. */
static struct error *outlive(struct sink *sink, struct error *error)
{
	if (!error || !sink->options.rotate_ns)
		return error;
	if (!sink->outage)
		notice("%s. Recording goes on, and tries again at each checkpoint", error->message);
	error_destroy(sink->outage);
	sink->outage = error;
	if (sink->file_end_ns > sink->file_start_ns && destination_hidden_path(sink->destination))
		error_destroy(salvage_file(sink));
	destination_discard(sink->destination);
	sink->is_dropping = true;
	return NULL;
}

static struct error *write_flight(struct sink *sink, uint64_t from_ns, const char *occasion,
				  const struct record *end)
{
	struct flight *flight = &sink->flight;
	size_t first = flight_segment_at(flight, from_ns);

	TRY(destination_begin(sink->destination));
	TRY(destination_write(sink->destination, &flight->segments.items[first].preamble));
	if (flight->shortened && !first) {
		struct record note = note_of(
			sink, xasprintf("the flight buffer reached its limit of %s, so this file "
					"holds less than the %s asked for",
					format_size(flight->limit_bytes).text,
					format_duration(flight->window_ns).text));

		TRY(write_aside(sink, &note));
	}
	if (occasion) {
		struct record note = note_of(sink, xstrdup(occasion));

		TRY(write_aside(sink, &note));
	}
	for (size_t i = first; i < flight->segments.count; i++)
		TRY(destination_write(sink->destination, &flight->segments.items[i].body));
	return write_aside(sink, end);
}

struct error *sink_snapshot(struct sink *sink, const char *occasion)
{
	if (!sink->flight.segments.count)
		return error_new("there is no flight buffer to write");
	if (destination_is_stream(sink->destination))
		return error_new("cannot write numbered files beside %s: it is not a file",
				 sink_path(sink));

	uint64_t overlap_ns = occasion ? sink->options.overlap_ns : 0;
	uint64_t from_ns = overlap_ns ? MAX(sink->snapshot_end_ns, overlap_ns) - overlap_ns : 0;
	struct error *error = write_flight(sink, from_ns, occasion, &end_of_part)
				      ?: destination_take_number(sink->destination)
				      ?: destination_close(sink->destination);

	if (error)
		destination_discard(sink->destination);
	else if (occasion)
		sink->snapshot_end_ns = sink->rules.checkpoint_ns;
	return error;
}

/* This is the only copy, so whatever was written stays, under some name. */
static struct error *land_flight(struct sink *sink, const struct record *end)
{
	encoder_restart(sink->encoder, sink->catalog);
	TRY(pass_on_blocks(sink));
	TRY(write_flight(sink, 0, NULL, end));

	struct error *error = destination_take_path(sink->destination);

	if (error) {
		notice("%s; the recording gets a number instead", error->message);
		error_destroy(error);
		TRY(destination_take_number(sink->destination));
	}
	return destination_close(sink->destination);
}

static struct error *finish_file(struct sink *sink, const struct record *end)
{
	encoder_put(sink->encoder, end);
	TRY(pass_on_blocks(sink));
	if (sink->options.rotate_ns)
		return finish_numbered_file(sink);
	return sink->options.all_or_nothing ? NULL : destination_close(sink->destination);
}

static struct error *end_series(struct sink *sink, const struct record *end)
{
	if (!sink->between_parts && !sink->is_dropping)
		TRY(outlive(sink, finish_file(sink, end)));
	if (!sink->saved_ns && sink->outage)
		return TAKE(sink->outage);
	if (faccessat(AT_FDCWD, sink_path(sink), R_OK, AT_EACCESS))
		return error_os(errno, "the last file of the series, %s, is gone", sink_path(sink));
	return NULL;
}

static struct error *put_end(struct sink *sink, const struct record *end)
{
	if (sink->flight.window_ns)
		return land_flight(sink, end);
	return sink->options.rotate_ns ? end_series(sink, end) : finish_file(sink, end);
}

static struct error *after_series_checkpoint(struct sink *sink)
{
	uint64_t elapsed_ns = sink->rules.checkpoint_ns - sink->start_ns;
	bool is_due = elapsed_ns >= sink->next_rotation_ns;

	sink->next_rotation_ns =
		(elapsed_ns / sink->options.rotate_ns + 1) * sink->options.rotate_ns;
	if (sink->is_dropping)
		return NULL;
	TRY(pass_on_blocks(sink));
	destination_mark(sink->destination);
	sink->file_end_ns = sink->rules.checkpoint_ns;
	if (sink->outage)
		notice("%s is being written again; %s was missed", sink->options.path,
		       format_duration(sink->file_start_ns - sink->saved_end_ns).text);
	error_destroy(TAKE(sink->outage));
	sink->between_parts = is_due;
	return is_due ? finish_file(sink, &end_of_part) : NULL;
}

static struct error *after_checkpoint(struct sink *sink)
{
	if (!sink->started) {
		sink->started = true;
		sink->start_ns = sink->rules.checkpoint_ns;
		sink->file_start_ns = sink->file_end_ns = sink->saved_end_ns = sink->start_ns;
		return begin_part(sink);
	}
	if (sink->options.rotate_ns) {
		TRY(outlive(sink, after_series_checkpoint(sink)));
		sink->between_parts |= sink->is_dropping;
		sink->is_dropping = false;
		return NULL;
	}
	TRY(pass_on_blocks(sink));
	if (sink->flight.window_ns)
		sink->between_parts = flight_checkpoint(&sink->flight, sink->rules.checkpoint_ns);
	return NULL;
}

static struct error *put_admitted(struct sink *sink, const struct record *record)
{
	if (record->type == RECORD_END)
		return put_end(sink, record);
	if (!sink->is_dropping)
		encoder_put(sink->encoder, record);
	if (sink->preamble)
		preamble_observe(sink->preamble, record);
	if (record->type == RECORD_CHECKPOINT)
		return after_checkpoint(sink);
	if (!sink->started || !sink->blocks.count || sink->is_dropping)
		return NULL;
	return outlive(sink, pass_on_blocks(sink));
}

/* Without its end the thread would seem to live on, so it ends where it was last known to be. */
static struct error *end_at_last_anchor(struct sink *sink, const struct record_thread_end *given)
{
	const struct anchor *anchor = rules_anchor(&sink->rules, given->thread);
	struct record end = { .type = RECORD_THREAD_END, .thread_end = *given };

	if (!anchor)
		return NULL;
	end.thread_end.time_ns = anchor->time_ns;
	end.thread_end.totals = anchor->totals;
	return rules_admit(&sink->rules, &end) ? NULL : put_admitted(sink, &end);
}

/* Readers would refuse the whole file for it. */
static struct error *leave_out(struct sink *sink, const struct record *record, const char *problem)
{
	if (!sink->rules.has_info || sink->rules.has_end || record->type == RECORD_CHECKPOINT ||
	    record->type == RECORD_END)
		return error_new("cannot write %s: %s", sink_path(sink), problem);
	sink->inconsistent++;
	if (!sink->noted_inconsistency) {
		struct record note = note_of(
			sink, xasprintf("records that contradict earlier ones were left out, the "
					"first a %s: %s. This is a fault in offcpu",
					schema_of(record->type)->name, problem));

		sink->noted_inconsistency = true;
		if (!rules_admit(&sink->rules, &note))
			TRY(put_admitted(sink, &note));
	}
	return record->type == RECORD_THREAD_END ? end_at_last_anchor(sink, &record->thread_end)
						 : NULL;
}

static struct error *put(struct sink *sink, const struct record *record)
{
	if (sink->between_parts && record->type != RECORD_END)
		TRY(outlive(sink, begin_later_part(sink)));

	const char *problem = record->type != RECORD_WAIT && schema_find_excess(record)
				      ? "a value is out of range"
				      : rules_admit(&sink->rules, record);

	if (problem)
		return leave_out(sink, record, problem);
	if (record->type != RECORD_CHECKPOINT)
		return put_admitted(sink, record);

	struct record counted = { .type = RECORD_CHECKPOINT, .checkpoint = record->checkpoint };

	counted.checkpoint.lost[LOSS_INCONSISTENT] += sink->inconsistent;
	sink->inconsistent = 0;
	return put_admitted(sink, &counted);
}

struct error *sink_put(struct sink *sink, const struct record *record)
{
	struct error *error = put(sink, record);

	if (error && !sink->options.all_or_nothing && destination_hidden_path(sink->destination)) {
		AUTO_FREE char *cause = error->message;

		error->message = xasprintf("%s. What could be written is in %s", cause,
					   destination_hidden_path(sink->destination));
	}
	return error;
}

struct error *sink_commit(struct sink *sink)
{
	TRY(destination_take_path(sink->destination));
	return destination_close(sink->destination);
}

struct error *sink_switch_catalog(struct sink *sink, struct catalog *catalog)
{
	if (sink->preamble)
		preamble_move(sink->preamble, sink->catalog, catalog);
	sink->catalog = catalog;
	encoder_restart(sink->encoder, catalog);
	return NULL;
}

bool sink_is_full(const struct sink *sink)
{
	return sink->options.max_bytes && !sink->preamble &&
	       !destination_is_stream(sink->destination) &&
	       sink_bytes_written(sink) >= sink->options.max_bytes;
}

uint64_t sink_missed_ns(const struct sink *sink)
{
	return sink->options.rotate_ns ? sink->rules.checkpoint_ns - sink->start_ns - sink->saved_ns
				       : 0;
}

uint64_t sink_bytes_written(const struct sink *sink)
{
	return destination_bytes_written(sink->destination);
}

const char *sink_path(const struct sink *sink)
{
	return destination_path(sink->destination);
}
