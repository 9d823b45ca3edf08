/* Numbers and addresses for texts and code, for formats that refer to them so. */
#pragma once

#include "output/labels.h"

/* Numbers texts from 0 in the order of their first use. A zeroed one is empty. */
struct string_table {
	VEC(char *) texts; /* made printable */
	struct map index;
	size_t bytes;
};

uint32_t string_table_add(struct string_table *table, const char *text);
void string_table_deinit(struct string_table *table);

/* One made-up address space with every module's file mapped once, from its first byte.
 *
 * Frames know their offset in a file, and formats want addresses. With the same address for the
 * same code in every process and on every host, consumers merge what belongs together. */
struct module_place {
	uint64_t start, size; /* 0 for a module without user frames */
};

/* Indexed by module_id. The caller frees it. */
struct module_place *module_layout(const struct catalog *catalog);
/* 0 unless the frame is code in a file of user space. */
uint64_t module_layout_address(const struct module_place *layout, const struct frame *frame);

struct code_mapping {
	uint64_t start, end;
	uint32_t path, build_id;
};

struct code_function {
	uint32_t name, file;
};

struct code_line {
	uint32_t function, line;
};

/* A frame, and those that it is inlined into. */
struct code_location {
	uint64_t address;
	uint32_t mapping;
	uint32_t first_line, line_count; /* the innermost first */
	frame_id frame;
};

/* The tables that pprof and OTLP have in common, holding only what has been asked for. Mappings,
 * functions and locations are numbered from 1, and 0 is none. Text 0 is "". */
struct code_tables {
	struct labels *labels;
	struct module_place *layout;
	struct string_table strings;
	VEC(struct code_mapping) mappings;
	VEC(struct code_function) functions;
	VEC(struct code_location) locations;
	VEC(struct code_line) lines;
	struct map mapping_numbers, function_numbers, location_numbers, inline_chains;
};

/* After the scan. */
void code_tables_init(struct code_tables *tables, struct labels *labels);
void code_tables_deinit(struct code_tables *tables);

/* Module 0 is the kernel. */
uint32_t code_tables_mapping(struct code_tables *tables, module_id id);
/* The innermost location, which it takes off *stack. */
uint32_t code_tables_location(struct code_tables *tables, stack_id *stack);
/* No less than they take in either format. */
size_t code_tables_bytes(const struct code_tables *tables);
