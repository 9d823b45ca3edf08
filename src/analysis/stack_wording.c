#include "analysis/stack_wording.h"

#include "base/text_stream.h"

enum {
	UNNAMED_SKIPS_MAX = 2
};

static const struct frame *innermost_frame(const struct catalog *catalog, stack_id stack)
{
	return catalog_frame(catalog, catalog_stack(catalog, stack).frame);
}

/* These are linked into the program, so only their names tell them. */
static bool is_standard_library(const char *name)
{
	static const char *const prefixes[] = {
		/* C and C++ */
		"__", "pthread_", "std::",
		/* Rust */
		"<std::", "<core::", "<alloc::", "core::ops::function::",
		/* Go */
		"runtime.", "runtime/internal/", "internal/poll.", "internal/runtime/", "syscall.",
		"os.", "sync."
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (name[0] == prefixes[i][0] && !strncmp(name, prefixes[i], strlen(prefixes[i])))
			return true;
	return !strcmp(name, "_start") ||
	       (name[0] == '<' && strstr(name, " as core::ops::function::"));
}

static bool is_system_frame(const struct catalog *catalog, const struct frame *frame)
{
	static const char *const libraries[] = {
		"libc.so",    "libc-",   "libpthread", "ld-",
		"libstdc++.", "libgcc_", "[vdso]",     "linux-vdso"
	};
	const char *name = catalog_string(catalog, frame->name);

	if (frame->kind == FRAME_MARKER)
		return false;
	if (frame->kind == FRAME_KERNEL || is_standard_library(name))
		return true;
	if (!frame->module)
		return false;

	const char *path = catalog_string(catalog, catalog_module(catalog, frame->module)->path);
	const char *file = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;

	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++)
		if (!strncmp(file, libraries[i], strlen(libraries[i])))
			return true;
	return false;
}

/* From `stack` outwards: the first that ends in the program's own function, or 0. */
static stack_id own_part(const struct catalog *catalog, stack_id stack)
{
	while (stack && is_system_frame(catalog, innermost_frame(catalog, stack)))
		stack = catalog_stack(catalog, stack).caller;
	return stack;
}

/* Where a short form starts: at the library function that the program called. */
static stack_id telling_part(const struct wait_graph *graph, stack_id stack)
{
	const struct catalog *catalog = graph->recording->catalog;
	stack_id own = own_part(catalog, stack), start = own;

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
	return !strncmp(catalog_string(catalog, frame->name), "__libc_start_",
			strlen("__libc_start_"));
}

char *word_stack(const struct wait_graph *graph, stack_id stack, unsigned frames_max)
{
	const struct catalog *catalog = graph->recording->catalog;
	bool whole = frames_max == WHOLE_STACK;
	char *text = NULL;
	FILE *out = text_stream_open(&text);

	stack = whole || !stack ? stack : telling_part(graph, stack);

	bool has_own = !whole && own_part(catalog, stack);

	for (unsigned shown = 0; stack; stack = catalog_stack(catalog, stack).caller, shown++) {
		const struct frame *frame = innermost_frame(catalog, stack);

		/* What starts a thread is the same everywhere. */
		if (has_own && (!own_part(catalog, stack) || calls_main(catalog, frame)))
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

const char *word_function(const struct wait_graph *graph, stack_id stack)
{
	const struct catalog *catalog = graph->recording->catalog;
	stack_id own = own_part(catalog, stack);

	if (!graph->traits[stack].depth)
		return "";
	while (own && is_mere_means(graph, own) && catalog_stack(catalog, own).caller)
		own = catalog_stack(catalog, own).caller;
	for (int i = 0; i < UNNAMED_SKIPS_MAX && own && innermost_frame(catalog, own)->unnamed; i++)
		own = own_part(catalog, catalog_stack(catalog, own).caller);
	if (!own || !graph->traits[own].depth || innermost_frame(catalog, own)->unnamed)
		own = telling_part(graph, stack);
	return catalog_string(catalog, innermost_frame(catalog, own)->name);
}
