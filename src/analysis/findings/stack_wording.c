#include "analysis/findings/stack_wording.h"

#include "base/text.h"
#include "base/text_stream.h"

enum {
	UNNAMED_SKIPS_MAX = 2
};

/* Whose code a frame is. */
enum layer {
	LAYER_SYSTEM,
	LAYER_RUNTIME, /* of a language, or its standard library */
	LAYER_PROGRAM,
};

static const struct frame *innermost_frame(const struct catalog *catalog, stack_id stack)
{
	return catalog_frame(catalog, catalog_stack(catalog, stack).frame);
}

/* These are linked into the program, so only their names tell them. */
static bool is_standard_library(const char *name)
{
	bool is_rust =
		STARTS_WITH_ANY(name, "<std::", "<core::", "<alloc::", "core::ops::function::") ||
		(name[0] == '<' && strstr(name, " as core::ops::function::"));
	bool is_go = STARTS_WITH_ANY(name, "runtime.", "runtime/internal/", "internal/poll.",
				     "internal/runtime/", "syscall.", "os.", "sync.");
	/* The class follows the result's type: "void java.lang.Thread.sleep(long)". */
	bool is_java = STARTS_WITH_ANY(strchrnul(name, ' '), " java.", " jdk.", " sun.");

	return STARTS_WITH_ANY(name, "std::") || is_rust || is_go || is_java;
}

static enum layer layer_of(const struct catalog *catalog, const struct frame *frame)
{
	const char *name = catalog_string(catalog, frame->name);
	const char *path =
		frame->module
			? catalog_string(catalog, catalog_module(catalog, frame->module)->path)
			: "";
	const char *file = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;

	if (frame->kind == FRAME_MARKER)
		return LAYER_PROGRAM;
	/* Names that are reserved for the implementation tell it in a static binary too. */
	if (frame->kind == FRAME_KERNEL || STARTS_WITH_ANY(name, "__", "pthread_") ||
	    !strcmp(name, "_start") ||
	    STARTS_WITH_ANY(file, "libc.so", "libc-", "libpthread", "ld-", "libstdc++.", "libgcc_",
			    "[vdso]", "linux-vdso"))
		return LAYER_SYSTEM;
	return is_standard_library(name) || STARTS_WITH_ANY(file, "libjvm.") ? LAYER_RUNTIME
									     : LAYER_PROGRAM;
}

/* From `stack` outwards: the first that ends in that layer or above, or 0. */
static stack_id part_in(const struct catalog *catalog, stack_id stack, enum layer layer)
{
	while (stack && layer_of(catalog, innermost_frame(catalog, stack)) < layer)
		stack = catalog_stack(catalog, stack).caller;
	return stack;
}

/* In a runtime's own threads, the runtime is all the program that there is. */
static enum layer own_layer(const struct catalog *catalog, stack_id stack)
{
	stack_id own = part_in(catalog, stack, LAYER_PROGRAM);

	return own && innermost_frame(catalog, own)->kind != FRAME_MARKER ? LAYER_PROGRAM
									  : LAYER_RUNTIME;
}

/* Where a short form starts: at the library function that the program called. */
static stack_id telling_part(const struct wait_graph *graph, stack_id stack)
{
	const struct catalog *catalog = graph->recording->catalog;
	stack_id own = part_in(catalog, stack, own_layer(catalog, stack)), start = own;

	if (!own || innermost_frame(catalog, own)->kind == FRAME_MARKER)
		return graph->traits[stack].user_depth ? graph->traits[stack].user_part_by_name
						       : stack;
	for (; stack != own; stack = catalog_stack(catalog, stack).caller) {
		const struct frame *frame = innermost_frame(catalog, stack);

		if (frame->kind != FRAME_KERNEL && !frame->unnamed)
			start = stack;
	}
	return start;
}

static bool calls_main(const struct catalog *catalog, const struct frame *frame)
{
	return STARTS_WITH_ANY(catalog_string(catalog, frame->name), "__libc_start_",
			       "std::sys::backtrace::__rust_begin_short_backtrace");
}

char *word_stack(const struct wait_graph *graph, stack_id stack, unsigned frames_max)
{
	const struct catalog *catalog = graph->recording->catalog;
	bool whole = frames_max == WHOLE_STACK;
	char *text = NULL;
	FILE *out = text_stream_open(&text);

	stack = whole || !stack ? stack : telling_part(graph, stack);

	enum layer layer = own_layer(catalog, stack);
	bool has_own = !whole && part_in(catalog, stack, layer);

	for (unsigned shown = 0; stack; stack = catalog_stack(catalog, stack).caller, shown++) {
		const struct frame *frame = innermost_frame(catalog, stack);

		/* What starts a thread is the same everywhere. */
		if (has_own && (!part_in(catalog, stack, layer) || calls_main(catalog, frame)))
			break;
		fputs(shown ? " <- " : "", out);
		if (!whole && shown == frames_max) {
			fputs("...", out);
			break;
		}
		fprintf(out, "%s%s", catalog_string(catalog, frame->name),
			frame->kind == FRAME_KERNEL ? "_[k]" : "");
	}
	fclose(out);
	return text;
}

/* Whether a function further out tells better what the wait is for. */
static bool is_mere_means(const struct wait_graph *graph, stack_id stack)
{
	const struct stack_traits *traits = &graph->traits[stack];

	if (traits->primitive == PRIMITIVE_OWN_LOCK || traits->primitive == PRIMITIVE_RUNTIME_LOCK)
		return traits->primitive_distance;
	return traits->in_wait_helper;
}

/* The JVM gives all interpreted methods one name. */
static bool tells_nothing(const struct catalog *catalog, stack_id stack)
{
	const struct frame *frame = innermost_frame(catalog, stack);
	const char *name = catalog_string(catalog, frame->name);

	return frame->unnamed || !strcmp(name, "Interpreter") ||
	       STARTS_WITH_ANY(name, "StubRoutines");
}

const char *word_function(const struct wait_graph *graph, stack_id stack)
{
	const struct catalog *catalog = graph->recording->catalog;
	enum layer layer = own_layer(catalog, stack);
	stack_id own = part_in(catalog, stack, layer);

	if (!graph->traits[stack].depth)
		return "";
	while (own && is_mere_means(graph, own) && catalog_stack(catalog, own).caller)
		own = catalog_stack(catalog, own).caller;
	for (int i = 0; i < UNNAMED_SKIPS_MAX && own && tells_nothing(catalog, own); i++)
		own = part_in(catalog, catalog_stack(catalog, own).caller, layer);
	if (!own || !graph->traits[own].depth || tells_nothing(catalog, own))
		own = telling_part(graph, stack);
	return catalog_string(catalog, innermost_frame(catalog, own)->name);
}
