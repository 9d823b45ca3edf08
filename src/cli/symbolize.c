/* offcpu symbolize: writes a recording again, with names from the debug files at hand. */
#include <stdio.h>
#include <sys/stat.h>

#include "base/map.h"
#include "base/text.h"
#include "base/units.h"
#include "base/vec.h"
#include "cli/command.h"
#include "stacks/archive.h"
#include "store/reader.h"
#include "store/safe_path.h"
#include "store/sink.h"

enum {
	OPTION_DEBUG_DIR = OPTION_LONG_ONLY,
	INLINED_LIMIT = 32,
	MODULES_LISTED_LIMIT = 10
};

extern const struct command symbolize_command;

static const struct option_spec options[] = {
	{ "input", 'i', "FILE", "The recording to read (default: offcpu.data)" },
	{ "output", 'o', "FILE", "Where to write the new one (required)" },
	{ "debug-dir", OPTION_DEBUG_DIR, "DIR",
	  "A folder of debug files or unstripped binaries, in any layout; repeatable" },
	{ 0 },
};

/* What takes the place of a frame and of those inlined into it, outermost first. */
typedef VEC(frame_id) frame_vec;

struct rewritten {
	stack_id stack; /* 0 until it is needed */
	uint32_t depth;
	bool replaces_inlined; /* the old frames inlined into this one are to be dropped */
};

struct job {
	const char *input, *output;
	struct archive *archive;
	struct catalog *catalog;
	struct reader *reader;
	struct sink *sink;
	struct map replacements; /* frame_id -> frame_vec, which is empty if the frame stays */
	VEC(struct rewritten) stacks;
	VEC(stack_id) pending;
	struct map unnamed_by_module;
	uint64_t newly_named, newly_placed, still_unnamed;
};

static void job_deinit(struct job *job)
{
	map_for_each(entry, &job->replacements) {
		vec_deinit((frame_vec *)entry->pointer);
		free(entry->pointer);
	}
	map_deinit(&job->replacements);
	map_deinit(&job->unnamed_by_module);
	vec_deinit(&job->stacks);
	vec_deinit(&job->pending);
	if (job->sink)
		sink_destroy(job->sink);
	if (job->reader)
		reader_close(job->reader);
	catalog_destroy(job->catalog);
	archive_destroy(job->archive);
}

static struct error *take_option(void *context, int id, const char *value)
{
	struct job *job = context;

	if (id == OPTION_DEBUG_DIR)
		return archive_add(job->archive, value);
	*(id == 'i' ? &job->input : &job->output) = value;
	return NULL;
}

static size_t locate(struct job *job, const struct frame *frame, struct location *found)
{
	if (!frame->module || !catalog_module(job->catalog, frame->module)->build_id)
		return 0;

	const struct module *module = catalog_module(job->catalog, frame->module);
	size_t count = archive_locate(job->archive, catalog_string(job->catalog, module->path),
				      catalog_string(job->catalog, module->build_id), frame->offset,
				      found, INLINED_LIMIT);

	return count && !found[count - 1].unnamed ? count : 0;
}

/* A frame only ever gains: it keeps a name that it has, and its lines if it has those. */
static void find_replacement(struct job *job, struct frame old, frame_vec *frames)
{
	struct location found[INLINED_LIMIT];
	size_t count = old.file ? 0 : locate(job, &old, found);

	if (!count && old.unnamed) {
		job->still_unnamed++;
		map_put(&job->unnamed_by_module, old.module,
			map_get(&job->unnamed_by_module, old.module) + 1);
	}
	if (!count || (!old.unnamed && !found[count - 1].file))
		return;
	job->newly_named += old.unnamed;
	job->newly_placed += found[count - 1].file != NULL;
	while (count--) {
		struct frame frame = { .offset = old.offset,
				       .module = old.module,
				       .name = old.name,
				       .file = catalog_add_string(job->catalog, found[count].file),
				       .line = found[count].line,
				       .kind = FRAME_USER,
				       .inlined = found[count].inlined };

		if (old.unnamed || frame.inlined)
			frame.name = catalog_add_string(job->catalog, found[count].name);

		frame_id id = catalog_add_frame(job->catalog, &frame);

		catalog_classify_frame(job->catalog, id, old.traits.runtime);
		vec_push(frames, id);
	}
}

static const frame_vec *replacement_of(struct job *job, frame_id id)
{
	frame_vec *frames = map_get_pointer(&job->replacements, id);

	if (frames)
		return frames;

	struct frame frame = *catalog_frame(job->catalog, id);

	frames = xcalloc(1, sizeof(*frames));
	map_put_pointer(&job->replacements, id, frames);
	if (frame.kind == FRAME_USER && !frame.inlined)
		find_replacement(job, frame, frames);
	return frames;
}

static void push_frame(struct job *job, struct rewritten *stack, frame_id frame)
{
	if (stack->depth == STACK_DEPTH_LIMIT)
		return;
	stack->stack = catalog_add_stack(job->catalog, stack->stack, frame);
	stack->depth++;
}

/* Its caller is done already. */
static void rewrite_top(struct job *job, stack_id id)
{
	struct stack old = catalog_stack(job->catalog, id);
	struct rewritten result = job->stacks.items[old.caller];
	const frame_vec *frames = replacement_of(job, old.frame);

	if (!result.replaces_inlined || !catalog_frame(job->catalog, old.frame)->inlined) {
		result.replaces_inlined = frames->count > 0;
		if (!frames->count)
			push_frame(job, &result, old.frame);
		vec_for_each(frame, frames)
			push_frame(job, &result, *frame);
	}
	job->stacks.items[id] = result;
}

static void rewrite_stack(struct job *job, stack_id *stack)
{
	while (job->stacks.count <= *stack)
		vec_add(&job->stacks);
	for (stack_id id = *stack; id && !job->stacks.items[id].stack;
	     id = catalog_stack(job->catalog, id).caller)
		vec_push(&job->pending, id);
	while (job->pending.count)
		rewrite_top(job, job->pending.items[--job->pending.count]);
	*stack = job->stacks.items[*stack].stack;
}

static void rewrite_record(struct job *job, struct record *record)
{
	switch (record->type) {
	case RECORD_PROGRESS:
		rewrite_stack(job, &record->progress.cause.stack);
		break;
	case RECORD_WAIT:
		rewrite_stack(job, &record->wait.cause.stack);
		rewrite_stack(job, &record->wait.waker.stack);
		break;
	case RECORD_SHORT_WAIT:
		rewrite_stack(job, &record->short_wait.cause.stack);
		break;
	case RECORD_SAMPLE:
		rewrite_stack(job, &record->sample.stack);
		break;
	case RECORD_PAUSE:
		rewrite_stack(job, &record->pause.stack);
		break;
	default:
		break;
	}
}

static struct error *copy_records(struct job *job)
{
	for (;;) {
		const struct record *next;

		TRY(reader_next(job->reader, &next));
		if (!next)
			return NULL;

		struct record record = *next;

		rewrite_record(job, &record);
		TRY(sink_put(job->sink, &record));
	}
}

static int compare_most_first(const void *a, const void *b)
{
	const struct map_entry *left = a, *right = b;

	return left->value != right->value ? COMPARE(right->value, left->value)
					   : COMPARE(left->key, right->key);
}

static void print_unnamed_module(const struct job *job, module_id id, uint64_t count)
{
	struct module module = id ? *catalog_module(job->catalog, id) : (struct module){ 0 };
	AUTO_FREE char *path = text_printable(catalog_string(job->catalog, module.path));
	AUTO_FREE char *build_id = text_printable(catalog_string(job->catalog, module.build_id));

	printf("%8s in %s (%s%s)\n", format_count(count).text, *path ? path : "no known module",
	       *build_id ? "build id " : "no build id", build_id);
}

static void print_summary(const struct job *job)
{
	VEC(struct map_entry) modules = { 0 };
	AUTO_FREE char *output = text_printable(sink_path(job->sink));

	printf("Wrote %s. Addresses newly named: %s; given lines: %s; still unnamed: %s\n", output,
	       format_count(job->newly_named).text, format_count(job->newly_placed).text,
	       format_count(job->still_unnamed).text);
	map_for_each(entry, &job->unnamed_by_module)
		vec_push(&modules, *entry);
	vec_sort(&modules, compare_most_first);
	for (size_t i = 0; i < modules.count && i < MODULES_LISTED_LIMIT; i++)
		print_unnamed_module(job, modules.items[i].key, modules.items[i].value);
	if (modules.count > MODULES_LISTED_LIMIT)
		printf("%8s and in %zu more modules\n", "", modules.count - MODULES_LISTED_LIMIT);
	vec_deinit(&modules);
}

static struct error *check_paths(const struct job *job)
{
	struct stat input, output;

	if (!job->output)
		return error_usage("say where to write the new recording, with -o FILE");
	if (!stat(job->input, &input) && !stat(job->output, &output) && same_file(&input, &output))
		return error_usage("%s is the recording being read. Choose another -o",
				   job->output);
	return NULL;
}

static struct error *run(int argc, char **argv, int *exit_status)
{
	CLEANUP(job_deinit)
	struct job job = { .archive = archive_create(), .catalog = catalog_create() };
	int first;

	(void)exit_status;
	TRY(command_parse(&symbolize_command, argc, argv, take_option, &job, &first));
	if (argc - first + (job.input != NULL) > 1)
		return error_usage("name one recording at a time");
	job.input = job.input ?: argv[first] ?: "offcpu.data";
	TRY(check_paths(&job));
	TRY(reader_open(job.input, job.catalog, &job.reader));
	TRY(sink_create(&(struct sink_options){ .path = job.output, .all_or_nothing = true },
			job.catalog, &job.sink));
	TRY(copy_records(&job));
	TRY(sink_commit(job.sink));
	if (reader_damage(job.reader))
		notice("%s is incomplete (%s), and so is %s", job.input, reader_damage(job.reader),
		       job.output);
	print_summary(&job);
	return NULL;
}

const struct command symbolize_command = {
	.name = "symbolize",
	.summary = "Name a recording's frames again, from debug files found by build id",
	.usage = "-o FILE [options] [FILE]",
	.examples = "  offcpu symbolize -o named.data\n"
		    "  offcpu symbolize -i stall.data -o named.data --debug-dir build/\n",
	.options = { options },
	.run = run,
};
