#include "record/bpf/attach_points.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <limits.h>

#include "base/map.h"
#include "base/vec.h"
#include "record/bpf/kernel_btf.h"

static const struct {
	const char *section; /* with libbpf's "+" for "/NAME" */
	const char *type_prefix;
	int type_kind;
	enum bpf_attach_type attach_type;
} kinds[] = {
	{ .section = "tp_btf+",
	  .type_prefix = "btf_trace_",
	  .type_kind = BTF_KIND_TYPEDEF,
	  .attach_type = BPF_TRACE_RAW_TP },
	{ .section = "iter+",
	  .type_prefix = "bpf_iter_",
	  .type_kind = BTF_KIND_FUNC,
	  .attach_type = BPF_TRACE_ITER },
};

struct attach_points {
	int handlers[ARRAY_SIZE(kinds)];
	struct map type_ids; /* by section_key() */
};

static uint64_t section_key(const struct bpf_program *program)
{
	const char *section = bpf_program__section_name(program);

	return hash_bytes(0, section, strlen(section));
}

static int before_load(struct bpf_program *program, struct bpf_prog_load_opts *options, long cookie)
{
	const struct attach_points *points = (const struct attach_points *)cookie;

	options->attach_prog_fd = 0;
	options->attach_btf_id = map_get(&points->type_ids, section_key(program));
	return 0;
}

static int attach(const struct bpf_program *program, long cookie __attribute__((unused)),
		  struct bpf_link **link)
{
	if (bpf_program__expected_attach_type(program) == BPF_TRACE_ITER)
		*link = bpf_program__attach_iter(program, NULL);
	else
		*link = bpf_program__attach_trace(program);
	return *link ? 0 : -errno;
}

struct attach_points *attach_points_create(void)
{
	struct attach_points *points = xcalloc(1, sizeof(*points));
	LIBBPF_OPTS(libbpf_prog_handler_opts, options, .cookie = (long)points,
		    .prog_prepare_load_fn = before_load, .prog_attach_fn = attach);

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		points->handlers[i] = libbpf_register_prog_handler(
			kinds[i].section, BPF_PROG_TYPE_TRACING, kinds[i].attach_type, &options);
		if (points->handlers[i] < 0) {
			attach_points_destroy(points);
			return NULL;
		}
	}
	return points;
}

void attach_points_destroy(struct attach_points *points)
{
	if (!points)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (points->handlers[i] > 0)
			libbpf_unregister_prog_handler(points->handlers[i]);
	map_deinit(&points->type_ids);
	free(points);
}

struct error *attach_points_apply(const struct attach_points *points, struct bpf_program *program)
{
	/* libbpf leaves the kernel's BTF alone if it takes the target for another program.
	 * before_load() withdraws this one. */
	if (map_get(&points->type_ids, section_key(program)) &&
	    bpf_program__set_attach_target(program, INT_MAX, NULL))
		return error_os(errno, "cannot prepare the BPF program for %s",
				bpf_program__section_name(program));
	return NULL;
}

static struct error *find_one(struct attach_points *points, struct bpf_program *program,
			      const struct kernel_btf *kernel)
{
	const char *section = bpf_program__section_name(program);

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		size_t length = strlen(kinds[i].section) - 1;

		if (strncmp(section, kinds[i].section, length) != 0 || section[length] != '/')
			continue;

		AUTO_FREE char *name =
			xasprintf("%s%s", kinds[i].type_prefix, section + length + 1);
		uint32_t id = kernel_btf_find(kernel, kinds[i].type_kind, name);

		if (!id)
			return error_new("cannot load BPF programs: this kernel lacks %s", section);
		map_put(&points->type_ids, section_key(program), id);
	}
	return attach_points_apply(points, program);
}

struct error *attach_points_find(struct attach_points *points, struct bpf_object *object,
				 const struct kernel_btf *kernel)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, object)
		if (bpf_program__autoload(program))
			TRY(find_one(points, program, kernel));
	return NULL;
}
