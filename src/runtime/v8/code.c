#include "runtime/v8/code.h"

#include "runtime/v8/maglev.h"
#include "runtime/v8/objects.h"
#include "runtime/v8/table.h"

enum {
	INLININGS_MOST = 1024,
	BYTECODE_ROWS_MOST = 1 << 20,
};

/* Both count from 1. Call 0 is the function itself. */
struct position {
	uint32_t source, call;
};

struct row {
	int64_t offset; /* from which it holds */
	struct position position;
};

typedef VEC(struct row) row_vec;

struct call {
	struct v8_function function;
	struct position from;
};

struct v8_code {
	row_vec rows;
	VEC(struct call) calls;
	bool knows_calls;
};

struct reading {
	struct v8_code *code;
	const struct v8_build *build;
	struct v8_scripts *scripts;
	struct memory *memory;
	struct v8_optimised optimised;
	/* For Maglev's code. */
	struct map bytecode_rows, calls;
	size_t bytecode_row_count;
	row_vec exits;
};

static struct position unpack_position(uint64_t bits)
{
	bool is_external = bits & 1; /* in V8's own source */

	return (struct position){ .source = is_external ? 0 : bits >> 1 & 0x3fffffff,
				  .call = bits >> 31 & 0xffff };
}

/* Each row has two differences. The low bit of the first marks a statement, and that of the second
 * is its sign. */
static row_vec read_rows(const struct v8_layout *layout, struct memory *memory, uint64_t object,
			 size_t field)
{
	CLEANUP(v8_table_deinit)
	struct v8_table table = v8_table_in_field(layout, memory, object, field);
	row_vec rows = { 0 };
	int64_t offset = -1;
	uint64_t bits = 0;

	while (table.at < table.size) {
		offset += (uint32_t)(v8_table_next(&table) >> 1);

		uint64_t step = v8_table_next(&table);

		bits += step >> 1 ^ -(step & 1);
		vec_push(&rows,
			 (struct row){ .offset = offset, .position = unpack_position(bits) });
	}
	return rows;
}

static struct position position_at(const row_vec *rows, int64_t offset)
{
	size_t after = FIRST_WHERE(row, rows, row->offset > offset);

	return after ? rows->items[after - 1].position : (struct position){ 0 };
}

/* Baseline code has a table of how long its prologue is, and then the code of each instruction. */
static void move_rows_to_baseline(struct v8_code *code, const struct v8_build *build,
				  struct memory *memory, uint64_t baseline, uint64_t bytecode)
{
	enum {
		WIDE = 0,
		EXTRA_WIDE = 1
	};
	const struct v8_layout *layout = &build->layout;
	CLEANUP(v8_table_deinit)
	struct v8_table lengths =
		v8_table_in_field(layout, memory, baseline, layout->code_positions);
	CLEANUP(v8_table_deinit)
	struct v8_table program = v8_table_read(memory, bytecode, layout->bytecode_start);
	row_vec rows = { 0 };
	int64_t offset = (uint32_t)v8_table_next(&lengths);

	while (lengths.at < lengths.size && program.at < program.size) {
		size_t opcode = program.bytes[program.at], scale = 0;

		vec_push(&rows,
			 (struct row){ .offset = offset,
				       .position = position_at(&code->rows, (int64_t)program.at) });
		offset += (uint32_t)v8_table_next(&lengths);
		if ((opcode == WIDE || opcode == EXTRA_WIDE) && ++program.at < program.size) {
			scale = opcode + 1;
			opcode = program.bytes[program.at];
		}
		if (opcode >= build->bytecode_count)
			break;
		program.at += build->bytecode_sizes[scale * build->bytecode_count + opcode];
	}
	if (program.at != program.size)
		rows.count = 0;
	vec_deinit(&code->rows);
	code->rows = rows;
}

uint64_t v8_bytecode_of(const struct v8_layout *layout, struct memory *memory, uint64_t shared)
{
	uint64_t data = v8_field(memory, shared, V8_SHARED_DATA);

	if (v8_type(memory, data) == layout->code_type)
		data = v8_field(memory, data, layout->code_deopt);
	return v8_type(memory, data) == layout->bytecode_type ? data : 0;
}

/* The first row is the function's start, unless the bytecode is another's. */
static row_vec read_bytecode_rows(const struct reading *reading, uint64_t bytecode, uint32_t call)
{
	const struct v8_layout *layout = &reading->build->layout;
	row_vec rows = read_rows(layout, reading->memory, bytecode, layout->bytecode_positions);

	if (rows.count &&
	    rows.items[0].position.source != reading->code->calls.items[call].function.start)
		vec_deinit(&rows);
	return rows;
}

static void read_unoptimised(struct reading *reading, uint64_t shared, bool is_baseline)
{
	const struct v8_layout *layout = &reading->build->layout;
	struct memory *memory = reading->memory;
	uint64_t bytecode = v8_bytecode_of(layout, memory, shared);

	reading->code->rows = read_bytecode_rows(reading, bytecode, 0);
	if (is_baseline)
		move_rows_to_baseline(reading->code, reading->build, memory,
				      v8_field(memory, shared, V8_SHARED_DATA), bytecode);
}

/* A negative number stands for the function itself. */
static uint64_t literal_of(const struct reading *reading, int32_t number)
{
	enum {
		WEAK = 2
	};
	uint64_t literals = v8_field(reading->memory, reading->optimised.deopt,
				     reading->build->layout.deopt_literals);

	if (number < 0)
		return reading->optimised.shared;
	return v8_field(reading->memory, literals, V8_ARRAY_ITEMS + 8ULL * number) &
	       ~(uint64_t)WEAK;
}

static bool add_inlined_call(struct reading *reading, uint64_t shared, struct position from)
{
	const struct v8_layout *layout = &reading->build->layout;
	uint64_t words[RAW_DESCRIPTION_MAX / 8];
	struct description description = {
		.bytes = words, .size = v8_function_describe(layout, reading->memory, shared, words)
	};
	struct call *call = vec_add(&reading->code->calls);

	call->from = from;
	return v8_function_init(&call->function, layout, reading->scripts, reading->memory, shared,
				description) &&
	       reading->code->calls.count <= INLININGS_MOST;
}

static bool read_turbofan(struct reading *reading)
{
	const struct v8_layout *layout = &reading->build->layout;
	CLEANUP(v8_table_deinit)
	struct v8_table table = v8_table_in_field(layout, reading->memory, reading->optimised.deopt,
						  layout->deopt_inlinings);
	struct {
		uint64_t position;
		int32_t literal;
	} inlining;

	for (; table.at + sizeof(inlining) <= table.size; table.at += sizeof(inlining)) {
		memcpy(&inlining, table.bytes + table.at, sizeof(inlining));
		if (!add_inlined_call(reading, literal_of(reading, inlining.literal),
				      unpack_position(inlining.position)))
			return false;
	}
	reading->code->rows =
		read_rows(layout, reading->memory, reading->optimised.code, layout->code_positions);
	return reading->code->rows.count;
}

static uint32_t source_at(struct reading *reading, uint64_t shared, uint32_t call,
			  int32_t bytecode_offset)
{
	const struct v8_layout *layout = &reading->build->layout;
	row_vec *rows = map_get_pointer(&reading->bytecode_rows, shared);

	if (!rows) {
		rows = xcalloc(1, sizeof(*rows));
		/* Each may take megabytes. */
		if (reading->bytecode_row_count < BYTECODE_ROWS_MOST)
			*rows = read_bytecode_rows(
				reading, v8_bytecode_of(layout, reading->memory, shared), call);
		reading->bytecode_row_count += rows->count;
		map_put_pointer(&reading->bytecode_rows, shared, rows);
	}
	return position_at(rows, bytecode_offset).source;
}

static bool find_safepoint(struct reading *reading, const struct maglev_safepoint *safepoint,
			   struct position *at)
{
	*at = (struct position){ 0 };
	for (size_t i = 0; i < safepoint->frame_count; i++) {
		uint64_t shared = literal_of(reading, safepoint->frames[i].literal);
		uint64_t key = hash_mix(hash_mix(0, shared), key_of_two(at->call, at->source));

		if (!i && shared != reading->optimised.shared)
			return false;
		if (i && !map_get(&reading->calls, key)) {
			map_put(&reading->calls, key, reading->code->calls.count);
			if (!add_inlined_call(reading, shared, *at))
				return false;
		}
		at->call = i ? map_get(&reading->calls, key) : 0;
		at->source =
			source_at(reading, shared, at->call, safepoint->frames[i].bytecode_offset);
	}
	return true;
}

/* A call comes after the one that it was inlined into. */
static struct position common_position(const struct v8_code *code, struct position a,
				       struct position b)
{
	while (a.call != b.call) {
		struct position *inner = a.call > b.call ? &a : &b;

		*inner = code->calls.items[inner->call].from;
	}
	return (struct position){ .source = a.source == b.source ? a.source : 0, .call = a.call };
}

/* Only the calls have a position. The code between two of them gets what they have in common. */
static bool take_safepoint(void *context, const struct maglev_safepoint *safepoint)
{
	struct reading *reading = context;
	row_vec *rows = &reading->code->rows;
	struct position at;

	if (!find_safepoint(reading, safepoint, &at))
		return false;
	if (rows->count)
		rows->items[rows->count - 1].position =
			common_position(reading->code, rows->items[rows->count - 2].position, at);
	vec_push(rows, (struct row){ .offset = safepoint->return_offset - 1LL, .position = at });
	vec_push(rows, (struct row){ .offset = safepoint->return_offset });
	vec_push(&reading->exits,
		 (struct row){ .offset = safepoint->exit_offset - 1LL, .position = at });
	vec_push(&reading->exits, (struct row){ .offset = safepoint->exit_offset });
	return true;
}

static int compare_rows(const void *a, const void *b)
{
	return COMPARE(((const struct row *)a)->offset, ((const struct row *)b)->offset);
}

static bool read_maglev(struct reading *reading)
{
	bool is_whole = maglev_each_safepoint(&reading->build->layout, reading->memory,
					      &reading->optimised, take_safepoint, reading);

	vec_sort(&reading->exits, compare_rows);
	vec_for_each(exit, &reading->exits)
		vec_push(&reading->code->rows, *exit);
	map_for_each(entry, &reading->bytecode_rows) {
		vec_deinit((row_vec *)entry->pointer);
		free(entry->pointer);
	}
	map_deinit(&reading->bytecode_rows);
	map_deinit(&reading->calls);
	vec_deinit(&reading->exits);
	return is_whole;
}

static void read_optimised(struct reading *reading)
{
	struct v8_code *code = reading->code;

	code->knows_calls =
		maglev_has_compiled(reading->build, reading->memory, &reading->optimised)
			? read_maglev(reading)
			: read_turbofan(reading);
	if (!code->knows_calls)
		vec_deinit(&code->rows);
}

static bool load_optimised(const struct v8_layout *layout, struct memory *memory,
			   const struct raw_managed_frame *frame, struct v8_optimised *optimised)
{
	return v8_type(memory, frame->code + 1) == layout->stream_type &&
	       v8_load_optimised(memory, layout, frame->code, optimised) &&
	       optimised->check == frame->check;
}

uint64_t v8_frame_shared(const struct v8_layout *layout, struct memory *memory,
			 const struct raw_managed_frame *frame)
{
	struct v8_optimised optimised;

	if (!v8_is_pointer(frame->code))
		return load_optimised(layout, memory, frame, &optimised) ? optimised.shared : 0;
	return v8_type(memory, frame->code) == layout->shared_type &&
			       v8_function_check(memory, layout, frame->code) == frame->check
		       ? frame->code
		       : 0;
}

static struct v8_code *read_code(const struct v8_build *build, struct v8_scripts *scripts,
				 struct memory *memory, const struct raw_managed_frame *frame,
				 uint64_t shared, struct description description)
{
	const struct v8_layout *layout = &build->layout;
	struct v8_code *code = xcalloc(1, sizeof(*code));
	struct reading reading = {
		.code = code, .build = build, .scripts = scripts, .memory = memory
	};

	if (!v8_function_init(&vec_add(&code->calls)->function, layout, scripts, memory, shared,
			      description)) {
		v8_code_destroy(code);
		return NULL;
	}
	if (shared && v8_is_pointer(frame->code))
		read_unoptimised(&reading, shared, frame->position & V8_IN_BASELINE_CODE);
	else if (shared && load_optimised(layout, memory, frame, &reading.optimised))
		read_optimised(&reading);
	return code;
}

/* The collector may run between two reads, and give an object's place to another. */
struct v8_code *v8_code_read(const struct v8_build *build, struct v8_scripts *scripts,
			     struct memory *memory, const struct raw_managed_frame *frame,
			     struct description description)
{
	for (int i = 0; description.size && i < V8_READ_ATTEMPTS; i++) {
		uint64_t shared = v8_frame_shared(&build->layout, memory, frame);
		struct v8_code *code =
			read_code(build, scripts, memory, frame, shared, description);
		bool is_confirmed = v8_confirm(memory);

		v8_scripts_settle(scripts, is_confirmed);
		if (is_confirmed)
			return code;
		v8_code_destroy(code);
	}
	return read_code(build, scripts, memory, frame, 0, description);
}

void v8_code_destroy(struct v8_code *code)
{
	vec_for_each(call, &code->calls)
		v8_function_deinit(&call->function);
	vec_deinit(&code->calls);
	vec_deinit(&code->rows);
	free(code);
}

size_t v8_code_bytes(const struct v8_code *code)
{
	size_t bytes = sizeof(*code) + code->rows.capacity * sizeof(struct row) +
		       code->calls.capacity * sizeof(struct call);

	vec_for_each(call, &code->calls)
		bytes += strlen(call->function.name) + strlen(call->function.file);
	return bytes;
}

size_t v8_code_locate(const struct v8_code *code, const struct raw_managed_frame *frame,
		      struct managed_location *locations, size_t capacity)
{
	struct position at = { 0 };
	size_t count = 0;

	if (frame->position != V8_NO_POSITION)
		at = position_at(&code->rows, frame->position & V8_NO_POSITION);
	if (!v8_is_pointer(frame->code) && frame->position & V8_HAS_INLINED_CALLS &&
	    !code->knows_calls)
		locations[count++] = (struct managed_location){ 0 };
	while (count < capacity && at.call < code->calls.count) {
		const struct call *call = &code->calls.items[at.call];
		const struct v8_function *function = &call->function;

		locations[count++] =
			(struct managed_location){ .name = function->name,
						   .file = function->file,
						   .line = at.source ? v8_line_at(function->lines,
										  at.source - 1)
								     : function->first_line,
						   .traits = { .layer = function->layer } };
		if (!at.call)
			return count;
		at = call->from;
	}
	return 0;
}
