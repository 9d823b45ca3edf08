#include "output/text/record_dump.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/text.h"
#include "store/schema.h"

void record_dump_deinit(struct record_dump *dump)
{
	map_deinit(&dump->shown_stacks);
}

static void print_text(const struct record_dump *dump, const char *raw)
{
	AUTO_FREE char *text = text_printable(raw);

	putc('"', dump->out);
	for (const char *c = text; *c; c++) {
		if (*c == '"' || (*c == '\\' && c[1] != 'x'))
			putc('\\', dump->out);
		putc(*c, dump->out);
	}
	putc('"', dump->out);
}

static void print_string(const struct record_dump *dump, string_id id)
{
	print_text(dump, catalog_string(dump->catalog, id));
}

static void print_module(const struct record_dump *dump, module_id id)
{
	const struct module *module = catalog_module(dump->catalog, id);

	print_string(dump, module->path);
	if (module->build_id) {
		fputs(" build_id=", dump->out);
		print_string(dump, module->build_id);
	}
}

static void print_traits(const struct record_dump *dump, const struct frame *frame)
{
	const struct schema *schema = schema_of_tag(TAG_FRAME);

	for (const struct field *field = schema->fields; field < schema->end; field++) {
		const char *name =
			field->kind == FIELD_ENUM ? field->name_of(field_get(field, frame, 0)) : "";

		if (*name)
			fprintf(dump->out, strchr(name, ' ') ? " %s=\"%s\"" : " %s=%s",
				strrchr(field->name, '.') + 1, name);
	}
}

static void print_frame(const struct record_dump *dump, frame_id id)
{
	const struct frame *frame = catalog_frame(dump->catalog, id);

	print_string(dump, frame->name);
	print_traits(dump, frame);
	fprintf(dump->out, "%s%s", frame->inlined ? " inlined=1" : "",
		frame->unnamed ? " unnamed=1" : "");
	if (frame->offset)
		fprintf(dump->out, " offset=0x%" PRIx64, frame->offset);
	if (frame->module) {
		fputs(" module=", dump->out);
		print_string(dump, catalog_module(dump->catalog, frame->module)->path);
	}
	if (frame->file) {
		fputs(" file=", dump->out);
		print_string(dump, frame->file);
		fprintf(dump->out, " line=%u", frame->line);
	}
}

static void print_value(const struct record_dump *dump, const struct field *field, uint64_t value)
{
	switch (field->kind) {
	case FIELD_SIGNED:
		fprintf(dump->out, "%" PRId32, (int32_t)value);
		break;
	case FIELD_HEX:
		fprintf(dump->out, "0x%" PRIx64, value);
		break;
	case FIELD_ENUM:
		fprintf(dump->out, "\"%s\"", field->name_of(value));
		break;
	case FIELD_STRING:
		print_string(dump, value);
		break;
	case FIELD_MODULE:
		print_module(dump, value);
		break;
	case FIELD_FRAME:
		print_frame(dump, value);
		break;
	case FIELD_OBJECT:
		print_text(dump, catalog_object_text(dump->catalog, value));
		break;
	case FIELD_STACK:
		fprintf(dump->out, "#%" PRIu64, value);
		break;
	default:
		fprintf(dump->out, "%" PRIu64, value);
		break;
	}
}

static void print_element(const struct record_dump *dump, const struct field *field, size_t element,
			  uint64_t value)
{
	if (!value && (field->kind != FIELD_ENUM || !field->name_of(0)[0]))
		return;
	fprintf(dump->out, " %s", field->name);
	if (field->count > 1 && field->kind == FIELD_NUMBER && field->name_of)
		fprintf(dump->out, "[%s]", field->name_of(element));
	else if (field->count > 1)
		fprintf(dump->out, "[%zu]", element);
	putc('=', dump->out);
	print_value(dump, field, value);
}

static void print_fields(const struct record_dump *dump, const struct schema *schema,
			 const void *entry)
{
	fputs(schema->name, dump->out);
	for (const struct field *field = schema->fields; field < schema->end; field++) {
		for (size_t i = 0; i < field->count; i++)
			print_element(dump, field, i, field_get(field, entry, i));
	}
	putc('\n', dump->out);
}

static void print_object(const struct record_dump *dump, object_id id)
{
	if (!id)
		return;
	putc('\t', dump->out);
	print_fields(dump, schema_of_tag(TAG_OBJECT), catalog_object(dump->catalog, id));
}

static void print_stack_once(struct record_dump *dump, stack_id id)
{
	if (!id || map_get(&dump->shown_stacks, id))
		return;
	map_put(&dump->shown_stacks, id, 1);
	fprintf(dump->out, "\tstack #%u, innermost first:\n", id);
	for (; id; id = catalog_stack(dump->catalog, id).caller) {
		fputs("\t\t", dump->out);
		print_frame(dump, catalog_stack(dump->catalog, id).frame);
		putc('\n', dump->out);
	}
}

void record_dump_put(struct record_dump *dump, struct reader_position position,
		     const struct record *record)
{
	const struct schema *schema = schema_of(record->type);

	fprintf(dump->out, "0x%" PRIx64 "+0x%x ", position.block_offset, position.record_offset);
	print_fields(dump, schema, record);
	for (const struct field *field = schema->fields; field < schema->end; field++) {
		if (field->kind == FIELD_STACK)
			print_stack_once(dump, field_get(field, record, 0));
		else if (field->kind == FIELD_OBJECT)
			print_object(dump, field_get(field, record, 0));
	}
}
