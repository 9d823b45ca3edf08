#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/vec.h"
#include "record/bpf/kernel_names.h"
#include "stacks/symbols/demangle.h"

static void require_root(void)
{
	if (geteuid()) {
		print_message("only root may load BPF programs\n");
		skip();
	}
}

static void the_listing_gives_what_the_look_up_does(void **state)
{
	static const char *const names[] = { "_stext", "_einittext", "hrtimer_wakeup",
					     "finish_task_switch" };

	require_root();

	struct kernel_symbols *asked = kernel_names_open(false), *listed = kernel_names_open(true);

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		assert_int_not_equal(kernel_symbols_find(asked, names[i], NULL), 0);
		assert_int_equal(kernel_symbols_find(listed, names[i], NULL),
				 kernel_symbols_find(asked, names[i], NULL));
	}
	kernel_symbols_destroy(asked);
	kernel_symbols_destroy(listed);
}

static void kernel_code_is_named_as_it_comes_and_goes(void **state)
{
	require_root();

	struct kernel_symbols *symbols = kernel_names_open(false);
	uint64_t schedule = kernel_symbols_find(symbols, "schedule", NULL);
	struct location location;

	(void)state;
	assert_false(kernel_symbols_hidden(symbols));
	kernel_symbols_locate(symbols, schedule + 8, &location);
	assert_string_equal(location.name, "schedule");
	assert_in_range(location.offset, 8, 1 << 30);

	kernel_symbols_add(symbols, 0x1000, 0x20, "bpf_prog_1_filter");
	kernel_symbols_locate(symbols, 0x101f, &location);
	assert_string_equal(location.name, "bpf_prog_1_filter");
	kernel_symbols_locate(symbols, 0x1020, &location);
	assert_true(location.unnamed);
	kernel_symbols_remove(symbols, 0x1000);
	kernel_symbols_locate(symbols, 0x101f, &location);
	assert_true(location.unnamed);
	kernel_symbols_destroy(symbols);
}

static void write_file(const char *folder, const char *name, const char *text)
{
	AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
	FILE *file = text ? fopen(path, "a") : NULL;

	assert_int_equal(text ? fputs(text, file) < 0 || fclose(file) : unlink(path), 0);
}

static const struct {
	uint64_t start, size;
	const char *name, *module;
} pretended[] = {
	{ 0xffffffff81000000, 0x100, "_stext", "" },
	{ 0xffffffff81000100, 0x100, "finish.isra.0", "" },
	{ 0xffffffff81000200, 0x10, "__pfx___ia32_sys_pause", "" },
	{ 0xffffffff81000210, 0x20, "__ia32_sys_pause", "" },
	{ 0xffffffff81000210, 0x20, "__x64_sys_pause", "" },
	{ 0xffffffff81000230, 0x20, "__ia32_sys_read", "" },
	{ 0xffffffff81000250, 0x20, "__x64_sys_read", "" },
	{ 0xffffffff81000270, 0x20, "bpf_prog_load", "" },
	{ 0xffffffff81000290, 0x20, "do_compat_epoll_pwait.part.0", "" },
	{ 0xffffffff81000290, 0x20, "do_epoll_pwait.part.0", "" },
	{ 0xffffffff810002b0, 0x20, "_einittext", "" },
	{ 0xffffffffc0000100, 0x20, "ext4_sync", " [ext4]" },
	{ 0xffffffffc0001100, 0x20, "xfs_log", " [xfs]" },
	{ 0xffffffffc0008000, 0x20, "bpf_prog_1_filter", "" },
};

static const char *pretend_describe(void *context, uint64_t address)
{
	static char text[100];

	(void)context;
	snprintf(text, sizeof(text), "0x%" PRIx64, address);
	for (size_t i = ARRAY_SIZE(pretended); i-- > 0;)
		if (address - pretended[i].start < pretended[i].size)
			snprintf(text, sizeof(text), "%s+0x%" PRIx64 "/0x%" PRIx64 "%s",
				 pretended[i].name, address - pretended[i].start, pretended[i].size,
				 pretended[i].module);
	return text;
}

static uint64_t pretend_find(void *hides, const char *name)
{
	for (size_t i = 0; !hides && i < ARRAY_SIZE(pretended); i++)
		if (strcmp(pretended[i].name, name) == 0)
			return pretended[i].start;
	return 0;
}

static void pretend_destroy(void *context)
{
	(void)context;
}

static void expect_place(struct kernel_symbols *symbols, uint64_t address, const char *name,
			 const char *module, uint64_t offset)
{
	struct location location;

	kernel_symbols_locate(symbols, address, &location);
	assert_string_equal(location.name, name);
	assert_string_equal(location.module_path, module);
	assert_int_equal(location.offset, offset);
}

static void the_listing_is_read_only_for_what_the_resolver_does_not_know(void **state)
{
	char folder[] = "/tmp/offcpu-kernel-XXXXXX";
	struct kernel_resolver resolver = { pretend_describe, pretend_find, pretend_destroy, NULL };
	const char *full_name;

	(void)state;
	write_file(mkdtemp(folder), "modules", "ext4 4096 1 - Live 0xffffffffc0000000\n");

	struct kernel_symbols *symbols = kernel_symbols_create(folder, &resolver);

	assert_false(kernel_symbols_hidden(symbols));
	expect_place(symbols, 0xffffffff81000101, "finish", KERNEL_PATH, 0x101);
	expect_place(symbols, 0xffffffff81000200, "finish", KERNEL_PATH, 0x200);
	expect_place(symbols, 0xffffffff81000211, "__x64_sys_pause", KERNEL_PATH, 0x211);
	expect_place(symbols, 0xffffffff81000231, "__ia32_sys_read", KERNEL_PATH, 0x231);
	expect_place(symbols, 0xffffffff81000271, "bpf_prog_load", KERNEL_PATH, 0x271);
	expect_place(symbols, 0xffffffff81000291, "do_epoll_pwait", KERNEL_PATH, 0x291);
	expect_place(symbols, 0xffffffffc0008004, "bpf_prog_1_filter", "[bpf]", 4);
	expect_place(symbols, 0xffffffffc0000104, "ext4_sync", "[ext4]", 0x104);
	write_file(folder, "modules", "xfs 4096 1 - Live 0xffffffffc0001000\n");
	expect_place(symbols, 0xffffffffc0001108, "xfs_log", "[xfs]", 0x108);
	assert_int_equal(kernel_symbols_find(symbols, "finish", &full_name), 0xffffffff81000100);
	assert_string_equal(full_name, "finish.isra.0");

	write_file(folder, "kallsyms",
		   "ffffffff81000040 t rare.constprop.2\n"
		   "ffffffffc0009000 t ftrace_trampoline\t[__builtin__ftrace]\n");
	expect_place(symbols, 0xffffffffc0009010, "ftrace_trampoline", "[__builtin__ftrace]", 0x10);
	assert_int_equal(kernel_symbols_find(symbols, "rare", NULL), 0xffffffff81000040);
	expect_place(symbols, 0xffffffffd0000010, "[kernel]+0x10", KERNEL_PATH, 0x10);
	kernel_symbols_destroy(symbols);
	write_file(folder, "modules", NULL);
	write_file(folder, "kallsyms", NULL);
	rmdir(folder);
}

static void hidden_addresses_get_no_names_from_the_resolver(void **state)
{
	struct kernel_resolver resolver = { pretend_describe, pretend_find, pretend_destroy,
					    state };
	struct kernel_symbols *symbols = kernel_symbols_create("/nonexistent", &resolver);

	assert_true(kernel_symbols_hidden(symbols));
	expect_place(symbols, 0xffffffff81000101, "[kernel]+0x101", KERNEL_PATH, 0x101);
	kernel_symbols_destroy(symbols);
}

static void the_running_kernel_agrees_with_its_listing(void **state)
{
	(void)state;
	require_root();

	struct kernel_symbols *symbols = kernel_names_open(false);
	FILE *listing = fopen("/proc/kallsyms", "re");
	uint64_t middle = kernel_symbols_find(symbols, "hrtimer_wakeup", NULL), address;
	size_t count = 0, same = 0;
	char line[1024], name[512];

	assert_int_not_equal(middle, 0);
	while (count < 5000 && fgets(line, sizeof(line), listing)) {
		struct location location;

		address = strtoull(line, NULL, 16);
		assert_int_equal(sscanf(line, "%*s %*c %511s", name), 1);
		if (address < middle || *name == '$' || strstr(name, "__pfx_") ||
		    strstr(name, "__cfi_") || strstr(name, "_sys_"))
			continue;

		AUTO_FREE char *plain = demangle(name);

		kernel_symbols_locate(symbols, address, &location);
		assert_false(location.unnamed);
		assert_string_equal(location.module_path, KERNEL_PATH);
		same += strcmp(location.name, plain) == 0;
		count++;
	}
	/* Of a function's aliases, the kernel tells only one. */
	assert_in_range(same, 5000 * 98 / 100, 5000);
	fclose(listing);
	kernel_symbols_destroy(symbols);
}

static void a_program_keeps_its_name_after_it_is_unloaded(void **state)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };
	uint64_t start = 0;
	struct bpf_prog_info info = { .nr_jited_ksyms = 1, .jited_ksyms = (uintptr_t)&start };
	uint32_t size = sizeof(info);
	struct location location;

	(void)state;
	require_root();

	int fd = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, "passing", "GPL", code, 2, NULL);
	struct kernel_symbols *symbols = kernel_names_open(false);

	assert_int_equal(bpf_obj_get_info_by_fd(fd, &info, &size), 0);
	close(fd);
	kernel_symbols_locate(symbols, start + 1, &location);
	assert_non_null(strstr(location.name, "_passing"));
	assert_string_equal(location.module_path, "[bpf]");
	kernel_symbols_destroy(symbols);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_listing_gives_what_the_look_up_does),
		cmocka_unit_test(kernel_code_is_named_as_it_comes_and_goes),
		cmocka_unit_test(the_listing_is_read_only_for_what_the_resolver_does_not_know),
		cmocka_unit_test(hidden_addresses_get_no_names_from_the_resolver),
		cmocka_unit_test(the_running_kernel_agrees_with_its_listing),
		cmocka_unit_test(a_program_keeps_its_name_after_it_is_unloaded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
