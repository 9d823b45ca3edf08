#include "output/export/export_tables.h"

#include <sys/param.h>

#include "base/text.h"

#define FIRST_ADDRESS 0x100000000ULL
#define ALIGNMENT 0x100000ULL
/* No program is this large, and the limit keeps a damaged file's sizes from overflowing. */
#define OFFSET_LIMIT (1ULL << 34)

uint32_t string_table_add(struct string_table *table, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);
	uint64_t key = hash_bytes(0, printable, strlen(printable));

	for (uint64_t found; (found = map_get(&table->index, key)); key++)
		if (!strcmp(table->texts.items[found - 1], printable))
			return found - 1;
	table->bytes += strlen(printable);
	vec_push(&table->texts, TAKE(printable));
	map_put(&table->index, key, table->texts.count);
	return table->texts.count - 1;
}

void string_table_deinit(struct string_table *table)
{
	vec_for_each(text, &table->texts)
		free(*text);
	vec_deinit(&table->texts);
	map_deinit(&table->index);
}

static bool is_in_file(const struct frame *frame)
{
	return frame->kind == FRAME_USER && frame->module && frame->offset < OFFSET_LIMIT;
}

struct module_place *module_layout(const struct catalog *catalog)
{
	struct catalog_counts counts = catalog_counts(catalog);
	struct module_place *layout = xcalloc(counts.modules, sizeof(*layout));
	uint64_t next = FIRST_ADDRESS;

	for (frame_id id = 1; id < counts.frames; id++) {
		const struct frame *frame = catalog_frame(catalog, id);
		struct module_place *place = &layout[frame->module];

		if (is_in_file(frame))
			place->size = MAX(place->size, (frame->offset | (ALIGNMENT - 1)) + 1);
	}
	for (module_id id = 1; id < counts.modules; id++) {
		if (!layout[id].size)
			continue;
		layout[id].start = next;
		/* With a gap, since pprof joins mappings that touch. */
		next += layout[id].size + ALIGNMENT;
	}
	return layout;
}

uint64_t module_layout_address(const struct module_place *layout, const struct frame *frame)
{
	return is_in_file(frame) ? layout[frame->module].start + frame->offset : 0;
}

void code_tables_init(struct code_tables *tables, struct labels *labels)
{
	*tables = (struct code_tables){ .labels = labels,
					.layout = module_layout(labels->recording->catalog) };
	string_table_add(&tables->strings, "");
}

void code_tables_deinit(struct code_tables *tables)
{
	free(tables->layout);
	string_table_deinit(&tables->strings);
	vec_deinit(&tables->mappings);
	vec_deinit(&tables->functions);
	vec_deinit(&tables->locations);
	vec_deinit(&tables->lines);
	map_deinit(&tables->mapping_numbers);
	map_deinit(&tables->function_numbers);
	map_deinit(&tables->location_numbers);
	map_deinit(&tables->inline_chains);
}

static const struct catalog *catalog_of(const struct code_tables *tables)
{
	return tables->labels->recording->catalog;
}

static uint32_t recorded_text(struct code_tables *tables, string_id id)
{
	return string_table_add(&tables->strings, catalog_string(catalog_of(tables), id));
}

uint32_t code_tables_mapping(struct code_tables *tables, module_id id)
{
	if (map_get(&tables->mapping_numbers, id))
		return map_get(&tables->mapping_numbers, id);

	struct code_mapping *mapping = vec_add(&tables->mappings);

	if (id) {
		const struct module *module = catalog_module(catalog_of(tables), id);

		mapping->start = tables->layout[id].start;
		mapping->end = mapping->start + tables->layout[id].size;
		mapping->path = recorded_text(tables, module->path);
		mapping->build_id = recorded_text(tables, module->build_id);
	} else {
		mapping->path = string_table_add(&tables->strings, "[kernel]");
	}
	map_put(&tables->mapping_numbers, id, tables->mappings.count);
	return tables->mappings.count;
}

static uint32_t function_of(struct code_tables *tables, frame_id id)
{
	struct code_function function;

	function.name = string_table_add(&tables->strings, labels_frame(tables->labels, id));
	function.file = recorded_text(tables, catalog_frame(catalog_of(tables), id)->file);

	uint64_t key = key_of_two(function.name, function.file);

	if (!map_get(&tables->function_numbers, key)) {
		vec_push(&tables->functions, function);
		map_put(&tables->function_numbers, key, tables->functions.count);
	}
	return map_get(&tables->function_numbers, key);
}

static void add_location(struct code_tables *tables, stack_id stack, uint32_t frame_count)
{
	const struct catalog *catalog = catalog_of(tables);
	struct code_location *location = vec_add(&tables->locations);

	location->frame = catalog_stack(catalog, stack).frame;
	location->first_line = tables->lines.count;
	location->line_count = frame_count;
	for (uint32_t i = 0; i < frame_count; i++) {
		struct stack top = catalog_stack(catalog, stack);

		vec_push(&tables->lines,
			 (struct code_line){ .function = function_of(tables, top.frame),
					     .line = catalog_frame(catalog, top.frame)->line });
		stack = top.caller;
	}

	const struct frame *frame = catalog_frame(catalog, location->frame);

	location->address = module_layout_address(tables->layout, frame);
	if (location->address || frame->kind == FRAME_KERNEL)
		location->mapping =
			code_tables_mapping(tables, location->address ? frame->module : 0);
}

uint32_t code_tables_location(struct code_tables *tables, stack_id *stack)
{
	const struct catalog *catalog = catalog_of(tables);
	stack_id first = *stack;
	uint64_t chain = 0, key = 0;
	uint32_t frame_count = 0;

	for (bool inlined = true; inlined && *stack; frame_count++) {
		struct stack top = catalog_stack(catalog, *stack);

		key = chain << 32 | top.frame;
		inlined = catalog_frame(catalog, top.frame)->inlined;
		if (inlined && !map_get(&tables->inline_chains, key))
			map_put(&tables->inline_chains, key, tables->inline_chains.count + 1);
		chain = inlined ? map_get(&tables->inline_chains, key) : 0;
		*stack = top.caller;
	}
	if (!map_get(&tables->location_numbers, key)) {
		add_location(tables, first, frame_count);
		map_put(&tables->location_numbers, key, tables->locations.count);
	}
	return map_get(&tables->location_numbers, key);
}

size_t code_tables_bytes(const struct code_tables *tables)
{
	return tables->strings.bytes + 4 * tables->strings.texts.count +
	       128 * tables->mappings.count + 16 * tables->functions.count +
	       24 * tables->locations.count + 12 * tables->lines.count;
}
