#include "output/export/firefox/firefox_tables.h"

#include <sys/param.h>

#include <ctype.h>

#include "output/export/export_tables.h"

enum {
	NONE = -1,
	RESOURCE_LIBRARY = 1,
	GUID_BYTES = 16,
};

struct function_row {
	uint32_t name;
	int64_t library, source;
};

struct frame_row {
	uint32_t function, line;
	enum firefox_category category;
};

struct stack_row {
	uint32_t frame;
	int64_t prefix;
};

struct library_row {
	module_id module;
	uint32_t name;
};

/* The maps give a row's index plus 1. */
struct firefox_tables {
	struct labels *labels;
	const struct catalog *catalog;
	struct string_table strings;
	VEC(struct library_row) libraries;
	VEC(uint32_t) sources;
	VEC(struct function_row) functions;
	VEC(struct frame_row) frames;
	VEC(struct stack_row) stacks;
	struct map library_index;  /* by module_id */
	struct map source_index;   /* by string_id */
	struct map function_index; /* by name and module_id */
	struct map frame_index;    /* by frame_id, or by state and reason above those */
	struct map stack_index;    /* by stack_id */
	struct map leaf_index;     /* by prefix and the state's frame */
	VEC(stack_id) missing;
};

struct firefox_tables *firefox_tables_create(struct labels *labels)
{
	struct firefox_tables *tables = xcalloc(1, sizeof(*tables));

	tables->labels = labels;
	tables->catalog = labels->recording->catalog;
	return tables;
}

void firefox_tables_destroy(struct firefox_tables *tables)
{
	string_table_deinit(&tables->strings);
	vec_deinit(&tables->libraries);
	vec_deinit(&tables->sources);
	vec_deinit(&tables->functions);
	vec_deinit(&tables->frames);
	vec_deinit(&tables->stacks);
	vec_deinit(&tables->missing);
	map_deinit(&tables->library_index);
	map_deinit(&tables->source_index);
	map_deinit(&tables->function_index);
	map_deinit(&tables->frame_index);
	map_deinit(&tables->stack_index);
	map_deinit(&tables->leaf_index);
	free(tables);
}

/* The index of the key's row. The row is evaluated, and appended, only if the key is new. */
#define ROW_OF(index, key, rows, ...)                                                              \
	({                                                                                         \
		if (!map_get(index, key)) {                                                        \
			vec_push(rows, __VA_ARGS__);                                               \
			map_put(index, key, (rows)->count);                                        \
		}                                                                                  \
		(uint32_t)(map_get(index, key) - 1);                                               \
	})

uint32_t firefox_tables_string(struct firefox_tables *tables, const char *text)
{
	return string_table_add(&tables->strings, text);
}

static const char *path_of(const struct firefox_tables *tables, module_id module)
{
	return catalog_string(tables->catalog, catalog_module(tables->catalog, module)->path);
}

static int64_t library_of(struct firefox_tables *tables, module_id module)
{
	if (!module)
		return NONE;

	uint32_t name = firefox_tables_string(tables, basename(path_of(tables, module)));

	return ROW_OF(&tables->library_index, module, &tables->libraries,
		      (struct library_row){ .module = module, .name = name });
}

static int64_t source_of(struct firefox_tables *tables, string_id file)
{
	if (!file)
		return NONE;
	return ROW_OF(&tables->source_index, file, &tables->sources,
		      firefox_tables_string(tables, catalog_string(tables->catalog, file)));
}

static uint32_t function_of(struct firefox_tables *tables, const char *label, module_id module,
			    string_id file)
{
	uint32_t name = firefox_tables_string(tables, label);
	uint64_t key = (uint64_t)name << 32 | module;

	return ROW_OF(&tables->function_index, key, &tables->functions,
		      (struct function_row){ .name = name,
					     .library = library_of(tables, module),
					     .source = source_of(tables, file) });
}

static struct frame_row code_frame(struct firefox_tables *tables, frame_id id)
{
	static const enum firefox_category categories[] = {
		[FRAME_USER] = FIREFOX_USER,   [FRAME_KERNEL] = FIREFOX_KERNEL,
		[FRAME_JIT] = FIREFOX_JIT,     [FRAME_MARKER] = FIREFOX_OTHER,
		[FRAME_MANAGED] = FIREFOX_JIT,
	};
	const struct frame *frame = catalog_frame(tables->catalog, id);
	const char *label = labels_frame(tables->labels, id);

	return (struct frame_row){
		.function = function_of(tables, label, frame->module, frame->file),
		.line = frame->line,
		.category = frame->kind < ARRAY_SIZE(categories) ? categories[frame->kind]
								 : FIREFOX_OTHER,
	};
}

enum firefox_category firefox_category_of_wait(enum state state)
{
	return state == STATE_BLOCKED ? FIREFOX_BLOCKED : FIREFOX_RUNNABLE;
}

static uint32_t state_frame_of(struct firefox_tables *tables, enum state state, enum reason reason)
{
	uint64_t key = (uint64_t)(reason * STATE_COUNT + state + 1) << 32;

	return ROW_OF(&tables->frame_index, key, &tables->frames,
		      (struct frame_row){
			      .function = function_of(
				      tables, labels_state(tables->labels, state, reason), 0, 0),
			      .category = firefox_category_of_wait(state),
		      });
}

/* A row's prefix must come before it. */
static uint32_t stack_of(struct firefox_tables *tables, stack_id stack)
{
	for (stack_id id = stack; id && !map_get(&tables->stack_index, id);
	     id = catalog_stack(tables->catalog, id).caller)
		vec_push(&tables->missing, id);
	while (tables->missing.count) {
		stack_id id = tables->missing.items[--tables->missing.count];
		struct stack top = catalog_stack(tables->catalog, id);
		struct stack_row row = {
			.frame = ROW_OF(&tables->frame_index, top.frame, &tables->frames,
					code_frame(tables, top.frame)),
			.prefix = (int64_t)map_get(&tables->stack_index, top.caller) - 1,
		};

		vec_push(&tables->stacks, row);
		map_put(&tables->stack_index, id, tables->stacks.count);
	}
	return map_get(&tables->stack_index, stack) - 1;
}

uint32_t firefox_tables_stack(struct firefox_tables *tables, const struct sample *sample)
{
	uint32_t stack = stack_of(tables, sample->stack);

	if (sample->state == STATE_ON_CPU)
		return stack;

	uint32_t leaf = state_frame_of(tables, sample->state, sample->reason);
	uint64_t key = (uint64_t)stack << 32 | leaf;

	return ROW_OF(&tables->leaf_index, key, &tables->stacks,
		      (struct stack_row){ .frame = leaf, .prefix = stack });
}

/* Symbol servers know a file by its build id read as a little-endian GUID, and an age of 0. */
static void write_breakpad_id(struct json *json, const char *build_id)
{
	static const size_t order[GUID_BYTES] = { 3, 2, 1,  0,  5,  4,  7,  6,
						  8, 9, 10, 11, 12, 13, 14, 15 };
	char id[2 * GUID_BYTES + 2] = { 0 };
	size_t length = strlen(build_id);

	for (size_t i = 0; i < sizeof(id) - 1; i++) {
		size_t from = i / 2 < GUID_BYTES ? 2 * order[i / 2] + i % 2 : length;

		id[i] = (char)(from < length ? toupper((unsigned char)build_id[from]) : '0');
	}
	json_string(json, "breakpadId", id);
}

static void write_library(const struct firefox_tables *tables, struct json *json, module_id module)
{
	const char *path = path_of(tables, module);
	const char *build_id =
		catalog_string(tables->catalog, catalog_module(tables->catalog, module)->build_id);

	json_begin_object(json, NULL);
	json_string(json, "arch", "");
	json_string(json, "name", basename(path));
	json_string(json, "path", path);
	json_string(json, "debugName", basename(path));
	json_string(json, "debugPath", path);
	write_breakpad_id(json, build_id);
	json_string(json, "codeId", build_id);
	json_end_object(json);
}

static void write_or_null(struct json *json, int64_t value)
{
	if (value == NONE)
		json_null(json, NULL);
	else
		json_int(json, NULL, value);
}

static void write_resources(const struct firefox_tables *tables, struct json *json)
{
	__auto_type rows = &tables->libraries;

	json_begin_object(json, "resourceTable");
	json_uint(json, "length", rows->count);
	FIREFOX_COLUMN(json, "lib", rows, json_int(json, NULL, row - rows->items));
	FIREFOX_COLUMN(json, "name", rows, json_uint(json, NULL, row->name));
	FIREFOX_COLUMN(json, "host", rows, json_null(json, NULL));
	FIREFOX_COLUMN(json, "type", rows, json_uint(json, NULL, RESOURCE_LIBRARY));
	json_end_object(json);
}

static void write_sources(const struct firefox_tables *tables, struct json *json)
{
	json_begin_object(json, "sources");
	json_uint(json, "length", tables->sources.count);
	FIREFOX_COLUMN(json, "uuid", &tables->sources, json_null(json, NULL));
	FIREFOX_COLUMN(json, "filename", &tables->sources, json_uint(json, NULL, *row));
	json_end_object(json);
}

static void write_functions(const struct firefox_tables *tables, struct json *json)
{
	__auto_type rows = &tables->functions;

	json_begin_object(json, "funcTable");
	json_uint(json, "length", rows->count);
	FIREFOX_COLUMN(json, "name", rows, json_uint(json, NULL, row->name));
	FIREFOX_COLUMN(json, "resource", rows, json_int(json, NULL, row->library));
	FIREFOX_COLUMN(json, "source", rows, write_or_null(json, row->source));
	FIREFOX_COLUMN(json, "isJS", rows, json_bool(json, NULL, false));
	FIREFOX_COLUMN(json, "relevantForJS", rows, json_bool(json, NULL, false));
	FIREFOX_COLUMN(json, "lineNumber", rows, json_null(json, NULL));
	FIREFOX_COLUMN(json, "columnNumber", rows, json_null(json, NULL));
	json_end_object(json);
}

static void write_frames(const struct firefox_tables *tables, struct json *json)
{
	__auto_type rows = &tables->frames;

	json_begin_object(json, "frameTable");
	json_uint(json, "length", rows->count);
	FIREFOX_COLUMN(json, "func", rows, json_uint(json, NULL, row->function));
	FIREFOX_COLUMN(json, "category", rows, json_uint(json, NULL, row->category));
	FIREFOX_COLUMN(json, "line", rows, write_or_null(json, (int64_t)row->line ?: NONE));
	/* The profiler wants virtual addresses, and a recording has offsets in files. */
	FIREFOX_COLUMN(json, "address", rows, json_int(json, NULL, NONE));
	FIREFOX_COLUMN(json, "subcategory", rows, json_uint(json, NULL, 0));
	FIREFOX_COLUMN(json, "inlineDepth", rows, json_uint(json, NULL, 0));
	FIREFOX_COLUMN(json, "innerWindowID", rows, json_uint(json, NULL, 0));
	FIREFOX_COLUMN(json, "nativeSymbol", rows, json_null(json, NULL));
	FIREFOX_COLUMN(json, "column", rows, json_null(json, NULL));
	json_end_object(json);
}

static void write_stacks(const struct firefox_tables *tables, struct json *json)
{
	json_begin_object(json, "stackTable");
	json_uint(json, "length", tables->stacks.count);
	FIREFOX_COLUMN(json, "frame", &tables->stacks, json_uint(json, NULL, row->frame));
	FIREFOX_COLUMN(json, "prefix", &tables->stacks, write_or_null(json, row->prefix));
	json_end_object(json);
}

static void write_no_native_symbols(struct json *json)
{
	static const char *const columns[] = { "libIndex", "address", "name", "functionSize" };

	json_begin_object(json, "nativeSymbols");
	json_uint(json, "length", 0);
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		json_begin_array(json, columns[i]);
		json_end_array(json);
	}
	json_end_object(json);
}

void firefox_tables_write(const struct firefox_tables *tables, struct json *json)
{
	FIREFOX_COLUMN(json, "libs", &tables->libraries, write_library(tables, json, row->module));
	json_begin_object(json, "shared");
	FIREFOX_COLUMN(json, "stringArray", &tables->strings.texts, json_string(json, NULL, *row));
	write_sources(tables, json);
	write_resources(tables, json);
	write_functions(tables, json);
	write_frames(tables, json);
	write_stacks(tables, json);
	write_no_native_symbols(json);
	json_end_object(json);
}

#define PIECES_IN_ALL 1000000

uint64_t firefox_piece_ns(const struct recording *recording)
{
	uint64_t piece_ns = 0;

	vec_for_each(thread, &recording->threads)
		if (thread->selected)
			piece_ns += totals_sum(&thread->totals) / PIECES_IN_ALL;
	return MAX(piece_ns, NS_PER_MS);
}

static void add_pieces(sample_list *pieces, struct sample whole, uint64_t piece_ns)
{
	/* Other samples stand for time all around them, so their pieces stay at one instant. */
	bool lasts = whole.made_up || whole.own_ns == whole.weight_ns;
	uint64_t left_ns = whole.weight_ns;

	for (uint64_t count = MAX((left_ns + piece_ns / 2) / piece_ns, 1); count; count--) {
		whole.weight_ns = left_ns / count;
		left_ns -= whole.weight_ns;
		vec_push(pieces, whole);
		whole.time_ns += lasts ? whole.weight_ns : 0;
	}
}

sample_list firefox_samples(const struct thread *thread, const struct lane *lane, uint64_t piece_ns)
{
	CLEANUP(sample_list_deinit) sample_list wholes = { 0 };
	sample_list pieces = { 0 };

	sample_list_add_lane(&wholes, lane);
	vec_for_each(whole, &wholes)
		if (whole->weight_ns)
			add_pieces(&pieces, *whole, piece_ns);
	sample_list_sort(&pieces);
	/* The first sample's CPU time is ignored, so an empty one leads. */
	if (pieces.count && firefox_cpu_delta_ns(&pieces, pieces.items)) {
		vec_push(&pieces, pieces.items[0]);
		memmove(pieces.items + 1, pieces.items, (pieces.count - 1) * sizeof(*pieces.items));
		pieces.items[0].weight_ns = 0;
		pieces.items[0].time_ns = MIN(pieces.items[0].time_ns, thread->first_ns);
	}
	return pieces;
}

/* Of several samples at one instant, only the first has any time since the one before. */
uint64_t firefox_cpu_delta_ns(const sample_list *samples, const struct sample *sample)
{
	const struct sample *end = samples->items + samples->count;
	uint64_t delta_ns = 0;

	if (sample > samples->items && sample[-1].time_ns == sample->time_ns)
		return 0;
	for (const struct sample *same = sample; same < end && same->time_ns == sample->time_ns;
	     same++)
		if (same->state == STATE_ON_CPU)
			delta_ns += same->weight_ns;
	return delta_ns;
}
