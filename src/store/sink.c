#include "store/sink.h"

#include "base/units.h"
#include "store/destination.h"
#include "store/encoder.h"
#include "store/flight.h"
#include "store/preamble.h"
#include "store/schema.h"

struct sink {
	struct catalog *catalog;
	struct destination *destination;
	struct rules rules;
	struct encoder *encoder;
	byte_vec blocks;           /* from the encoder, not yet passed on */
	struct preamble *preamble; /* NULL for a plain file */
	struct flight flight;      /* in use if it has a window */
	uint64_t start_ns, rotate_ns, next_rotation_ns;
	bool started; /* the first checkpoint has been passed on */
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
	TRY(destination_create(options->path, use, options->keep, &destination));

	struct sink *sink = xcalloc(1, sizeof(*sink));

	sink->catalog = catalog;
	sink->destination = destination;
	sink->encoder = encoder_create(catalog, &sink->blocks);
	sink->rotate_ns = sink->next_rotation_ns = options->rotate_ns;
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
	TRY(pass_on_blocks(sink));
	return sink->rotate_ns ? NULL : destination_take_path(sink->destination);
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

static struct error *begin_later_part(struct sink *sink)
{
	sink->between_parts = false;
	encoder_restart(sink->encoder, sink->catalog);
	preamble_replay(sink->preamble, &sink->rules, encode, sink->encoder);
	return begin_part(sink);
}

static struct error *finish_file(struct sink *sink)
{
	TRY(pass_on_blocks(sink));
	if (sink->rotate_ns)
		TRY(destination_take_number(sink->destination));
	return destination_close(sink->destination);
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

static struct error *write_flight(struct sink *sink, const char *occasion, const struct record *end)
{
	struct flight *flight = &sink->flight;

	TRY(destination_begin(sink->destination));
	TRY(destination_write(sink->destination, &flight->segments.items[0].preamble));
	if (flight->shortened) {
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
	vec_for_each(segment, &flight->segments)
		TRY(destination_write(sink->destination, &segment->body));
	return write_aside(sink, end);
}

struct error *sink_snapshot(struct sink *sink, const char *occasion)
{
	if (!sink->flight.segments.count)
		return error_new("there is no flight buffer to write");
	if (destination_is_stream(sink->destination))
		return error_new("cannot write numbered files beside %s: it is not a file",
				 sink_path(sink));

	struct error *error = write_flight(sink, occasion, &end_of_part)
				      ?: destination_take_number(sink->destination);

	if (!error)
		return destination_close(sink->destination);
	destination_discard(sink->destination);
	return error;
}

/* This is the only copy, so whatever was written stays, under some name. */
static struct error *land_flight(struct sink *sink, const struct record *end)
{
	encoder_restart(sink->encoder, sink->catalog);
	TRY(pass_on_blocks(sink));
	TRY(write_flight(sink, NULL, end));

	struct error *error = destination_take_path(sink->destination);

	if (error) {
		notice("%s; the recording gets a number instead", error->message);
		error_destroy(error);
		TRY(destination_take_number(sink->destination));
	}
	return destination_close(sink->destination);
}

static struct error *put_end(struct sink *sink, const struct record *end)
{
	if (sink->flight.window_ns)
		return land_flight(sink, end);
	if (sink->between_parts)
		return NULL;
	encoder_put(sink->encoder, end);
	return finish_file(sink);
}

static struct error *after_checkpoint(struct sink *sink)
{
	if (!sink->started) {
		sink->started = true;
		sink->start_ns = sink->rules.checkpoint_ns;
		return begin_part(sink);
	}

	uint64_t elapsed_ns = sink->rules.checkpoint_ns - sink->start_ns;

	if (sink->rotate_ns && elapsed_ns >= sink->next_rotation_ns) {
		sink->next_rotation_ns = (elapsed_ns / sink->rotate_ns + 1) * sink->rotate_ns;
		sink->between_parts = true;
		encoder_put(sink->encoder, &end_of_part);
		return finish_file(sink);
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
	encoder_put(sink->encoder, record);
	if (sink->preamble)
		preamble_observe(sink->preamble, record);
	if (record->type == RECORD_CHECKPOINT)
		return after_checkpoint(sink);
	return sink->started && sink->blocks.count ? pass_on_blocks(sink) : NULL;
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
		TRY(begin_later_part(sink));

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

	if (error && destination_hidden_path(sink->destination)) {
		AUTO_FREE char *cause = error->message;

		error->message = xasprintf("%s. What could be written is in %s", cause,
					   destination_hidden_path(sink->destination));
	}
	return error;
}

struct error *sink_switch_catalog(struct sink *sink, struct catalog *catalog)
{
	if (sink->preamble)
		preamble_move(sink->preamble, sink->catalog, catalog);
	sink->catalog = catalog;
	encoder_restart(sink->encoder, catalog);
	return NULL;
}

uint64_t sink_bytes_written(const struct sink *sink)
{
	return destination_bytes_written(sink->destination);
}

const char *sink_path(const struct sink *sink)
{
	return destination_path(sink->destination);
}
