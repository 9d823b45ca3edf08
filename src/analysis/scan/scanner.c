#include "analysis/scan/scanner.h"

#include "analysis/scan/folding.h"
#include "analysis/scan/request_scan.h"

#define CLOCK_STEP_MIN_NS (500 * NS_PER_MS)

enum {
	PROGRAMS_MAX = 256
};

struct scanner {
	struct scanner_options options;
	struct recording *recording;
	struct tracker *tracker;
	struct folding folding;
	struct request_scan requests;
	struct window window;
	uint64_t checkpoint_ns;
	bool in_header; /* before the window's first checkpoint */
	bool skipping;  /* until checkpoint_ns comes again */
	bool clock_was_set;
	/* The recorder's cost in this run, of which only a part may be inside the range. */
	VEC(struct record) costs;
	/* What has been recorded of the range, on the first source's clock. */
	interval_vec covered;
	/* In this run. The last one goes on in the next. */
	VEC(struct record_detail) details;
};

struct scanner *scanner_create(const struct scanner_options *options, struct recording *recording)
{
	struct scanner *scanner = xcalloc(1, sizeof(*scanner));

	scanner->options = *options;
	scanner->recording = recording;
	scanner->tracker = tracker_create(options, recording);
	scanner->folding.catalog = recording->catalog;
	scanner->requests = (struct request_scan){ .options = &scanner->options,
						   .tracker = scanner->tracker,
						   .window = &scanner->window,
						   .recording = recording };
	recording->complete = true;
	return scanner;
}

void scanner_destroy(struct scanner *scanner)
{
	if (!scanner)
		return;
	tracker_destroy(scanner->tracker);
	folding_deinit(&scanner->folding);
	request_scan_deinit(&scanner->requests);
	vec_deinit(&scanner->costs);
	vec_deinit(&scanner->covered);
	vec_deinit(&scanner->details);
	free(scanner);
}

/* What turns an instant of `source` into one on the clock of `first`. */
static int64_t clock_shift_ns(const struct record_info *first, const struct record_info *source)
{
	uint64_t shift = (source->start_unix_ns - source->start_ns) -
			 (first->start_unix_ns - first->start_ns);

	/* On one boot of one host the difference is only the wall clock's correction. */
	if (source->host == first->host && shift + NS_PER_S < 2 * NS_PER_S)
		return 0;
	return (int64_t)shift;
}

/* Stops at both ends of the clock, where an open end of the range lies. */
static uint64_t shift_by(uint64_t time_ns, __int128 shift_ns)
{
	__int128 shifted = time_ns + shift_ns;

	return shifted < 0 ? 0 : shifted > UINT64_MAX ? UINT64_MAX : (uint64_t)shifted;
}

static struct source *current_source(const struct scanner *scanner)
{
	return &scanner->recording->sources.items[scanner->window.source];
}

static uint8_t place_counter(struct recording *recording, string_id name)
{
	for (uint32_t i = 0; i < recording->counter_count; i++)
		if (recording->counters[i] == name)
			return i;
	if (recording->counter_count == COUNTERS_MAX) {
		recording_add_warning(recording,
				      "the files hold more kinds of counter than can be "
				      "shown together; read them one by one for the rest");
		return COUNTERS_MAX;
	}
	recording->counters[recording->counter_count] = name;
	return recording->counter_count++;
}

static void add_source(struct recording *recording, const struct record_info *info)
{
	struct source *source = vec_add(&recording->sources);
	const struct record_info *first = &recording->sources.items[0].info;

	source->info = *info;
	source->shift_ns = clock_shift_ns(first, info);
	source->info.start_ns = shift_by(info->start_ns, source->shift_ns);
	source->end_ns = source->info.start_ns;
	recording->many_hosts |= info->host != first->host;
	if (recording->sources.count == 1 || source->info.start_ns < recording->window_start_ns)
		recording->window_start_ns = source->info.start_ns;
}

static void open_window(struct scanner *scanner, const struct record_info *info)
{
	struct recording *recording = scanner->recording;
	struct window *window = &scanner->window;
	uint32_t source = recording->sources.count - 1;
	int64_t shift_ns = recording->sources.items[source].shift_ns;
	uint64_t from_ns = scanner->options.from_ns, to_ns = scanner->options.to_ns;

	*window = (struct window){
		.source = source,
		.shift_ns = shift_ns,
		.start_ns = info->start_ns,
		.range.from_ns = MAX(info->start_ns, shift_by(from_ns, -(__int128)shift_ns)),
		.range.to_ns = to_ns ? shift_by(to_ns, -(__int128)shift_ns) : UINT64_MAX,
		.threshold_ns = info->threshold_ns,
		.counter_count = MIN(info->counter_count, COUNTERS_MAX),
	};
	for (size_t i = 0; i < window->counter_count; i++)
		window->counter_places[i] = place_counter(recording, info->counters[i]);
	scanner->checkpoint_ns = info->start_ns;
	scanner->details.count = 0;
	vec_push(&scanner->details, (struct record_detail){ .threshold_ns = info->threshold_ns,
							    .sample_only = info->sample_only });
	scanner->in_header = true;
	scanner->skipping = false;
	tracker_open_window(scanner->tracker, window);
}

static void put_info(struct scanner *scanner, const struct record_info *info)
{
	struct recording *recording = scanner->recording;
	bool same_series = recording->sources.count &&
			   current_source(scanner)->info.recording_id == info->recording_id;

	/* The files of a series are cuts of one stream of records, so this one goes on from the
	 * very checkpoint at which the last one ended. */
	if (same_series && info->start_ns <= scanner->checkpoint_ns) {
		scanner->skipping = true;
		return;
	}
	tracker_flush(scanner->tracker);
	request_scan_flush(&scanner->requests);
	if (!same_series)
		add_source(recording, info);
	open_window(scanner, info);
}

static void add_program_cost(struct recording *recording, const struct record_program_cost *cost,
			     uint64_t inside_ns, uint64_t run_ns)
{
	struct record_program_cost *sum = NULL;

	vec_for_each(known, &recording->program_costs) {
		if (known->name == cost->name)
			sum = known;
	}
	if (!sum && recording->program_costs.count == PROGRAMS_MAX)
		return;
	sum = sum ?: vec_add(&recording->program_costs);
	sum->name = cost->name;
	sum->runs += proportion(cost->runs, inside_ns, run_ns);
	sum->ns += proportion(cost->ns, inside_ns, run_ns);
}

static void add_overhead(struct recording *recording, const struct record_overhead *overhead,
			 uint64_t inside_ns, uint64_t run_ns)
{
	struct record_overhead *sum = &recording->overhead;

	recording->has_overhead = true;
	sum->wakeups += proportion(overhead->wakeups, inside_ns, run_ns);
	sum->ring_bytes += proportion(overhead->ring_bytes, inside_ns, run_ns);
	sum->recorder_cpu_ns += proportion(overhead->recorder_cpu_ns, inside_ns, run_ns);
	sum->target_ns += proportion(overhead->target_ns, inside_ns, run_ns);
	sum->peak_memory_bytes = MAX(sum->peak_memory_bytes, overhead->peak_memory_bytes);
}

static void widen(struct period_range *range, uint64_t period_ns)
{
	if (period_ns)
		*range = (struct period_range){ .least_ns = MIN(range->least_ns ?: period_ns,
								period_ns),
						.most_ns = MAX(range->most_ns, period_ns) };
}

static void add_detail(struct recording *recording, const struct record_detail *detail)
{
	if (!detail->sample_only)
		recording->highest_threshold_ns =
			MAX(recording->highest_threshold_ns, detail->threshold_ns);
	widen(&recording->sample_periods, detail->sample_period_ns);
	widen(&recording->wait_periods, detail->short_wait_period_ns);
}

static struct record_detail last_detail(const struct scanner *scanner)
{
	return scanner->details.items[scanner->details.count - 1];
}

/* For a run of which inside_ns lie inside the range. */
static void add_run(struct scanner *scanner, const struct record_checkpoint *checkpoint,
		    uint64_t inside_ns, uint64_t run_ns)
{
	struct recording *recording = scanner->recording;

	for (size_t i = 0; i < LOSS_COUNT; i++)
		recording->lost[i] += checkpoint->lost[i];
	vec_for_each(detail, &scanner->details)
		add_detail(recording, detail);
	vec_for_each(cost, &scanner->costs) {
		if (cost->type == RECORD_OVERHEAD)
			add_overhead(recording, &cost->overhead, inside_ns, run_ns);
		else
			add_program_cost(recording, &cost->program_cost, inside_ns, run_ns);
	}
}

static void append_interval(interval_vec *intervals, uint64_t start_ns, uint64_t duration_ns)
{
	size_t count = intervals->count;

	if (count && intervals->items[count - 1].to_ns == start_ns)
		intervals->items[count - 1].to_ns += duration_ns;
	else
		vec_push(intervals,
			 (struct interval){ .from_ns = start_ns, .to_ns = start_ns + duration_ns });
}

static void cover(struct scanner *scanner, uint64_t start_ns, uint64_t duration_ns)
{
	append_interval(&scanner->covered, start_ns, duration_ns);
	/* That changes only at a checkpoint. */
	if (!last_detail(scanner).sample_only)
		return;
	append_interval(&scanner->recording->sample_only_runs, start_ns, duration_ns);
	scanner->recording->sample_only_ns += duration_ns;
}

/* Clock times count on from the start, so after a step they no longer match those of a log. */
static void check_wall_clock(struct scanner *scanner, const struct record_checkpoint *checkpoint)
{
	const struct source *source = current_source(scanner);
	uint64_t elapsed_ns =
		shift_by(checkpoint->time_ns, source->shift_ns) - source->info.start_ns;
	uint64_t counted_ns = source->info.start_unix_ns + elapsed_ns;
	uint64_t step_ns =
		MAX(checkpoint->unix_ns, counted_ns) - MIN(checkpoint->unix_ns, counted_ns);

	if (scanner->clock_was_set || !checkpoint->unix_ns || step_ns < CLOCK_STEP_MIN_NS)
		return;

	AUTO_FREE char *warning = xasprintf(
		"the wall clock jumped %s %s during the recording; clock times, also those of "
		"--time, go by the clock as it was at the start",
		format_duration(step_ns).text, checkpoint->unix_ns > counted_ns ? "ahead" : "back");

	scanner->clock_was_set = true;
	recording_add_warning(scanner->recording, warning);
}

static void put_checkpoint(struct scanner *scanner, const struct record_checkpoint *checkpoint)
{
	const struct window *window = &scanner->window;
	uint64_t start_ns = scanner->checkpoint_ns;
	uint64_t run_ns = MAX(checkpoint->time_ns, start_ns) - start_ns;
	uint64_t inside_ns = interval_overlap(window->range, start_ns, run_ns);

	if (inside_ns) {
		add_run(scanner, checkpoint, inside_ns, run_ns);
		cover(scanner, shift_by(MAX(start_ns, window->range.from_ns), window->shift_ns),
		      inside_ns);
	} else if (!run_ns && interval_overlap(window->range, start_ns, 1)) {
		add_run(scanner, checkpoint, 1, 1);
	}
	request_scan_checkpoint(
		&scanner->requests,
		(struct interval){ .from_ns = start_ns, .to_ns = start_ns + run_ns });
	check_wall_clock(scanner, checkpoint);
	scanner->checkpoint_ns += run_ns;
	scanner->costs.count = 0;
	scanner->details.items[0] = last_detail(scanner);
	scanner->details.count = 1;
	scanner->in_header = false;
	current_source(scanner)->end_ns = shift_by(scanner->checkpoint_ns, window->shift_ns);
}

static void put_event(struct scanner *scanner, const struct record_event *event)
{
	struct source *source = current_source(scanner);

	/* Each file of a series repeats them. */
	if (!scanner->in_header || source->end_ns == source->info.start_ns)
		vec_push(&source->events, *event);
}

static bool is_skipped(struct scanner *scanner, const struct record *record)
{
	if (record->type == RECORD_INFO || record->type == RECORD_FRAME_NAME)
		return false;
	if (!scanner->skipping)
		return !scanner->recording->sources.count;
	if (record->type == RECORD_CHECKPOINT)
		scanner->skipping = record->checkpoint.time_ns < scanner->checkpoint_ns;
	return true;
}

void scanner_put(struct scanner *scanner, const struct record *record)
{
	struct recording *recording = scanner->recording;
	struct record folded;

	if (is_skipped(scanner, record))
		return;
	if (!scanner->options.filter->interpreter_frames)
		record = folding_apply(&scanner->folding, record, &folded);
	tracker_put(scanner->tracker, record);
	request_scan_put(&scanner->requests, record);
	switch (record->type) {
	case RECORD_INFO:
		put_info(scanner, &record->info);
		break;
	case RECORD_EVENT:
		put_event(scanner, &record->event);
		break;
	case RECORD_FRAME_NAME:
		catalog_name_frame(recording->catalog, record->frame_name.frame,
				   record->frame_name.name);
		break;
	case RECORD_DETAIL:
		scanner->window.threshold_ns = record->detail.threshold_ns;
		vec_push(&scanner->details, record->detail);
		break;
	case RECORD_NOTE:
		recording_add_note(recording, record->note.text);
		break;
	case RECORD_PROGRAM_COST:
	case RECORD_OVERHEAD:
		vec_push(&scanner->costs, *record);
		break;
	case RECORD_CHECKPOINT:
		put_checkpoint(scanner, &record->checkpoint);
		break;
	case RECORD_END:
		current_source(scanner)->end_skew_ns =
			MAX(current_source(scanner)->end_skew_ns, record->end.skew_ns);
		break;
	default:
		break;
	}
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct interval *)a)->from_ns,
		       ((const struct interval *)b)->from_ns);
}

void scanner_finish(struct scanner *scanner)
{
	struct recording *recording = scanner->recording;

	if (!recording->sources.count)
		return;
	tracker_flush(scanner->tracker);
	request_scan_flush(&scanner->requests);

	const struct record_info *first = &recording->sources.items[0].info;

	vec_sort(&scanner->covered, compare_starts);
	recording->start_ns = scanner->covered.count ? scanner->covered.items[0].from_ns
						     : recording->window_start_ns;
	recording->start_unix_ns = first->start_unix_ns + (recording->start_ns - first->start_ns);
	recording->end_ns = recording->start_ns;
	recording->recorded_ns = 0;
	vec_for_each(covered, &scanner->covered) {
		if (covered->to_ns <= recording->end_ns)
			continue;
		recording->recorded_ns += covered->to_ns - MAX(covered->from_ns, recording->end_ns);
		recording->end_ns = covered->to_ns;
	}
}
