#include "record/bpf/kernel_names.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/map.h"
#include "base/memory.h"

#include "kernel_names.skel.h"

enum {
	FUNCTIONS_PER_PROGRAM_MOST = 257 /* the verifier's limit */
};

struct kernel_names {
	struct kernel_names_bpf *skeleton;
	struct map listed; /* where offcpu_find cannot load: addresses, by their name's hash */
};

static bool run(const struct bpf_program *program)
{
	LIBBPF_OPTS(bpf_test_run_opts, options);

	return !bpf_prog_test_run_opts(bpf_program__fd(program), &options) && !options.retval;
}

static const char *describe(void *context, uint64_t address)
{
	struct kernel_names_bpf *skeleton = ((struct kernel_names *)context)->skeleton;

	skeleton->bss->address = address;
	return run(skeleton->progs.offcpu_describe) ? skeleton->bss->text : NULL;
}

static uint64_t find(void *context, const char *name)
{
	struct kernel_names_bpf *skeleton = ((struct kernel_names *)context)->skeleton;

	snprintf(skeleton->bss->text, sizeof(skeleton->bss->text), "%s", name);
	return run(skeleton->progs.offcpu_find) ? skeleton->bss->address : 0;
}

static uint64_t find_listed(void *context, const char *name)
{
	return map_get(&((struct kernel_names *)context)->listed, hash_string(name));
}

/* The kernel's own functions, whose lines read "ADDRESS T NAME". Hidden addresses are 0. */
static void read_listing(struct map *listed)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	char line[1024];

	if (!file)
		return;
	while (fgets(line, sizeof(line), file)) {
		char *rest;
		uint64_t address = strtoull(line, &rest, 16);

		if (!address || strspn(rest, " tT") < 3 || strchr(rest, '['))
			continue;

		uint64_t key = hash_bytes(0, rest + 3, strcspn(rest + 3, "\n"));

		if (!map_get(listed, key))
			map_put(listed, key, address);
	}
	fclose(file);
}

static void destroy(void *context)
{
	struct kernel_names *names = context;

	kernel_names_bpf__destroy(names->skeleton);
	map_deinit(&names->listed);
	free(names);
}

static struct kernel_names *load(bool compat)
{
	struct kernel_names *names = xcalloc(1, sizeof(*names));

	names->skeleton = kernel_names_bpf__open();
	if (names->skeleton)
		bpf_program__set_autoload(names->skeleton->progs.offcpu_find, !compat);
	if (!names->skeleton || kernel_names_bpf__load(names->skeleton)) {
		destroy(names);
		return NULL;
	}
	if (compat)
		read_listing(&names->listed);
	return names;
}

static void add_program(struct kernel_symbols *symbols, uint32_t id)
{
	uint64_t starts[FUNCTIONS_PER_PROGRAM_MOST] = { 0 };
	uint32_t sizes[FUNCTIONS_PER_PROGRAM_MOST] = { 0 };
	struct bpf_prog_info info = { .nr_jited_ksyms = ARRAY_SIZE(starts),
				      .jited_ksyms = (uintptr_t)starts,
				      .nr_jited_func_lens = ARRAY_SIZE(sizes),
				      .jited_func_lens = (uintptr_t)sizes };
	uint32_t info_size = sizeof(info);
	AUTO_CLOSE int fd = bpf_prog_get_fd_by_id(id);

	if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &info_size))
		return;
	for (size_t i = 0; i < MIN(info.nr_jited_ksyms, ARRAY_SIZE(starts)) && sizes[i]; i++) {
		struct location location;

		kernel_symbols_locate(symbols, starts[i], &location);
		if (!location.unnamed)
			kernel_symbols_add(symbols, starts[i], sizes[i], location.name);
	}
}

struct kernel_symbols *kernel_names_open(bool compat)
{
	const struct kernel_resolver resolver = { .describe = describe,
						  .find = compat ? find_listed : find,
						  .destroy = destroy,
						  .context = load(compat) };
	struct kernel_symbols *symbols =
		kernel_symbols_create("/proc", resolver.context ? &resolver : NULL);

	/* A program may be unloaded between a sample and its naming, and the kernel announces only
	 * those that are loaded from now on. Listing the others takes CAP_SYS_ADMIN. */
	for (uint32_t id = 0; !kernel_symbols_hidden(symbols) && !bpf_prog_get_next_id(id, &id);)
		add_program(symbols, id);
	return symbols;
}
