/* The names, modules, frames, stacks and objects that records refer to, each kept once.
 *
 * Equal things get equal ids. Ids are dense, start at 1, and 0 means none. Strings are raw bytes
 * from the profiled program: escape them on output. A string stays where it is; the other
 * pointers last until the next addition. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/traits.h"
#include "store/object.h"

typedef uint32_t string_id;
typedef uint32_t module_id;
typedef uint32_t frame_id;
typedef uint32_t stack_id;
typedef uint32_t object_id;

struct module {
	string_id path;
	string_id build_id; /* lower-case hex */
};

/* On-disk numbers: only ever append. */
enum frame_kind {
	FRAME_USER,
	FRAME_KERNEL, /* readers add the "_[k]" */
	FRAME_JIT,
	FRAME_MARKER,  /* not code: one of the MARKER_ names, or a runtime's like them */
	FRAME_MANAGED, /* read from a runtime's own data; unnamed if its check failed */
	FRAME_KIND_COUNT
};

/* The outermost frame of a stack that was cut short. */
#define MARKER_TRUNCATED "[truncated]"
/* Stands for the user stack of a 32-bit process. */
#define MARKER_32_BIT "[32-bit process]"
/* Whole stacks that readers make up for time that has none. */
#define MARKER_LOST "[no stack: lost]"
#define MARKER_UNSAMPLED "[no stack: not sampled]"

struct frame {
	uint64_t offset; /* in the module's file; inside the call, for a return address */
	module_id module;
	string_id name; /* never 0: "module+0xoffset" when `unnamed` */
	string_id file;
	uint32_t line;
	uint8_t kind; /* enum frame_kind */
	bool inlined; /* into the next frame outwards, which has the same offset */
	bool unnamed;
	struct frame_traits traits; /* follow from the rest, so they do not tell frames apart */
};

/* A stack is its innermost frame on top of its caller's stack, whose id is lower. */
struct stack {
	frame_id frame;
	stack_id caller;
};

/* Inlined frames count. Readers refuse deeper stacks. */
enum {
	STACK_DEPTH_LIMIT = 16384
};

struct catalog;

struct catalog *catalog_create(void);
void catalog_destroy(struct catalog *catalog);

/* NULL and "" are id 0, which reads back as "". */
string_id catalog_add_string(struct catalog *catalog, const char *text);
module_id catalog_add_module(struct catalog *catalog, const struct module *module);
frame_id catalog_add_frame(struct catalog *catalog, const struct frame *frame);
stack_id catalog_add_stack(struct catalog *catalog, stack_id caller, frame_id frame);
stack_id catalog_add_marker(struct catalog *catalog, stack_id caller, const char *marker);
/* Objects with one object_identity() are one, and the first to be added stands for all. */
object_id catalog_add_object(struct catalog *catalog, const struct object *object);

/* Fills in the frame's traits, given the runtime that its module belongs to, if any. */
void catalog_classify_frame(struct catalog *catalog, frame_id id, enum runtime host);
/* Names and classifies an unnamed frame in place; adding the unnamed frame again still finds this
 * id. */
void catalog_name_frame(struct catalog *catalog, frame_id frame, string_id name);

/* The same thing's id in `to`, where it is added if need be. */
string_id catalog_copy_string(struct catalog *to, const struct catalog *from, string_id id);
module_id catalog_copy_module(struct catalog *to, const struct catalog *from, module_id id);
frame_id catalog_copy_frame(struct catalog *to, const struct catalog *from, frame_id id);
stack_id catalog_copy_stack(struct catalog *to, const struct catalog *from, stack_id id);
object_id catalog_copy_object(struct catalog *to, const struct catalog *from, object_id id);

const char *catalog_string(const struct catalog *catalog, string_id id);
const struct module *catalog_module(const struct catalog *catalog, module_id id);
const struct frame *catalog_frame(const struct catalog *catalog, frame_id id);
/* As it was before any catalog_name_frame(). */
struct frame catalog_frame_as_added(const struct catalog *catalog, frame_id id);
struct stack catalog_stack(const struct catalog *catalog, stack_id id);
const struct object *catalog_object(const struct catalog *catalog, object_id id);
/* For output: its object_text(), which stays where it is. "" for none. */
const char *catalog_object_text(const struct catalog *catalog, object_id id);

/* One more than the highest id of each kind, for arrays indexed by id. */
struct catalog_counts {
	uint32_t strings, modules, frames, stacks, objects;
};

struct catalog_counts catalog_counts(const struct catalog *catalog);
size_t catalog_memory_bytes(const struct catalog *catalog);
