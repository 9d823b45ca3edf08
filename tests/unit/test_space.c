/* Mappings of a process that is gone before we hear of them, and the memory of one that runs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "base/units.h"
#include "stacks/process/space_memory.h"
#include "stacks/symbolize.h"

enum {
	GONE_PID = 1 << 30, /* above any pid_max */
	BASE = 0x10000000
};

static struct spaces *spaces;
static struct space *space;
static size_t mapped_count, replaced_count;
static char folder[64], *path;

static void on_mapped(void *context, uint32_t pid, const struct mapping *mapping, const char *id)
{
	(void)context, (void)pid, (void)mapping, (void)id;
	mapped_count++;
}

static void on_replaced(void *context, uint32_t pid, uint64_t start, uint64_t size)
{
	(void)context, (void)pid, (void)start, (void)size;
	replaced_count++;
}

static int create(void **state)
{
	(void)state;
	spaces = spaces_create(
		&(struct spaces_listener){ .mapped = on_mapped, .replaced = on_replaced });
	space = spaces_attach(spaces, GONE_PID);
	mapped_count = replaced_count = 0;
	snprintf(folder, sizeof(folder), "/tmp/offcpu-space-XXXXXX");
	path = xasprintf("%s/library.so", mkdtemp(folder));
	return 0;
}

static int destroy(void **state)
{
	(void)state;
	spaces_destroy(spaces);
	unlink(path);
	free(path);
	return rmdir(folder);
}

struct library {
	struct mapping mapping;
	uint64_t function;
};

/* Writes a system library over `path`, as cp does. */
static struct library install(const char *name, const char *function)
{
	void *address = dlsym(dlopen(name, RTLD_NOW), function);
	struct stat status;
	Dl_info info;

	assert_true(dladdr(address, &info));

	AUTO_CLOSE int from = open(info.dli_fname, O_RDONLY);
	AUTO_CLOSE int to = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);

	assert_true(sendfile(to, from, NULL, 1 << 30) > 0);
	assert_int_equal(fstat(to, &status), 0);

	struct library library = {
		.mapping = { .start = BASE,
			     .size = 4 << 20,
			     .path = path,
			     .device_major = major(status.st_dev),
			     .device_minor = minor(status.st_dev),
			     .inode = status.st_ino,
			     .time_ns = clock_ns(CLOCK_MONOTONIC) },
		.function = BASE + (char *)address - (char *)info.dli_fbase,
	};

	return library;
}

static const char *name_at(struct space *where, uint64_t address)
{
	struct location found[16];

	return found[space_locate(where, address, found, ARRAY_SIZE(found)) - 1].name;
}

static void assert_unnamed(uint64_t address)
{
	AUTO_FREE char *expected = xasprintf("library.so+0x%lx", address - BASE);

	assert_string_equal(name_at(space, address), expected);
}

static void a_file_deleted_after_its_mapping_keeps_its_names(void **state)
{
	struct library zlib = install("libz.so.1", "deflate");

	(void)state;
	space_map(space, &zlib.mapping);
	unlink(path);
	assert_string_equal(name_at(space, zlib.function), "deflate");
}

static void another_file_at_the_path_is_not_believed(void **state)
{
	struct library zlib = install("libz.so.1", "deflate");

	(void)state;
	usleep(20000); /* a file's times move by ticks */
	install("liblzma.so.5", "lzma_code");
	space_map(space, &zlib.mapping);
	for (uint64_t offset = 0; offset < 0x8000; offset += 0x100)
		assert_unnamed(zlib.function + offset);
}

static void a_file_truncated_or_overwritten_under_us_is_survived(void **state)
{
	struct library zlib = install("libz.so.1", "deflate");

	(void)state;
	space_map(space, &zlib.mapping);
	install("liblzma.so.5", "lzma_code");
	assert_unnamed(zlib.function);
	install("libz.so.1", "deflate");
	assert_string_equal(name_at(space, zlib.function + 1), "deflate");
	assert_int_equal(truncate(path, 0), 0);
	assert_unnamed(zlib.function + 2);
}

static void a_fifo_in_its_place_is_not_opened(void **state)
{
	struct library zlib = install("libz.so.1", "deflate");

	(void)state;
	unlink(path);
	assert_int_equal(mkfifo(path, 0600), 0);
	space_map(space, &zlib.mapping);
	assert_unnamed(zlib.function);
}

static void only_other_code_counts_as_replacing(void **state)
{
	struct library zlib = install("libz.so.1", "deflate");

	(void)state;
	space_map(space, &zlib.mapping);

	uint64_t version = space_version(space);

	space_map(space, &zlib.mapping);
	assert_int_equal(space_version(space), version);
	assert_int_equal(mapped_count, 1);
	assert_int_equal(replaced_count, 0);

	unlink(path);

	struct library lzma = install("liblzma.so.5", "lzma_code");

	space_map(space, &lzma.mapping);
	assert_int_equal(replaced_count, 1);
	assert_int_not_equal(space_version(space), version);
	assert_string_equal(name_at(space, lzma.function), "lzma_code");
}

static void a_mapping_in_the_middle_leaves_both_ends(void **state)
{
	struct library zlib = install("libz.so.1", "deflate");

	(void)state;
	space_map(space, &zlib.mapping);
	space_map(space,
		  &(struct mapping){ .start = zlib.function + 8, .size = 8, .path = "//anon" });
	assert_int_equal(replaced_count, 1);
	assert_string_equal(name_at(space, zlib.function + 7), "deflate");
	assert_memory_equal(name_at(space, zlib.function + 8), "[jit]+0x", 8);
	assert_string_equal(name_at(space, zlib.function + 16), "deflate");
}

static void a_child_shares_the_version_until_one_changes(void **state)
{
	struct library zlib = install("libz.so.1", "deflate");

	(void)state;
	space_map(space, &zlib.mapping);

	struct space *child = spaces_fork(spaces, space, GONE_PID + 1);

	assert_int_equal(space_version(child), space_version(space));
	space_exec(space);
	assert_int_not_equal(space_version(child), space_version(space));
	assert_memory_equal(name_at(space, zlib.function), "[unknown]+0x", 12);
	spaces_remove(spaces, space);
	spaces_refresh(spaces);
	assert_string_equal(name_at(child, zlib.function), "deflate");
	assert_null(spaces_find(spaces, GONE_PID));
}

static void a_perf_map_left_by_an_earlier_holder_of_the_pid_is_not_believed(void **state)
{
	/* Ours alone, though other tests may be running. */
	uint32_t pid = GONE_PID + getpid();
	AUTO_FREE char *map_path = xasprintf("/tmp/perf-%u.map", pid);
	AUTO_CLOSE int fd = open(map_path, O_WRONLY | O_CREAT | O_EXCL, 0600);
	struct space *brief = spaces_fork(spaces, space, pid);
	time_t hour_ago = time(NULL) - 3600;

	(void)state;
	dprintf(fd, "%x 10 listed\n", BASE);
	futimens(fd, (struct timespec[]){ { .tv_sec = hour_ago }, { .tv_sec = hour_ago } });
	space_map(brief, &(struct mapping){ BASE, 4096, .path = "//anon" });

	AUTO_FREE char *while_old = xstrdup(name_at(brief, BASE));

	futimens(fd, NULL);
	spaces_refresh(spaces);
	unlink(map_path);
	assert_string_equal(while_old, "[jit]+0x10000000");
	assert_string_equal(name_at(brief, BASE), "listed");
}

static void a_reused_address_has_no_name_until_every_event_is_later(void **state)
{
	uint32_t pid = GONE_PID + getpid();
	AUTO_FREE char *map_path = xasprintf("/tmp/perf-%u.map", pid);
	AUTO_CLOSE int fd = open(map_path, O_WRONLY | O_CREAT | O_EXCL, 0600);
	struct space *runtime = spaces_fork(spaces, space, pid);

	(void)state;
	dprintf(fd, "%x 10 long_gone\n%x 10 old\n%x 10 kept\n", BASE, BASE, BASE + 32);
	space_map(runtime, &(struct mapping){ BASE, 4096, .path = "//anon" });
	assert_string_equal(name_at(runtime, BASE), "old");
	dprintf(fd, "%x 18 new\n%x 10 kept\n", BASE, BASE + 32);
	spaces_refresh(spaces);
	unlink(map_path);
	assert_string_equal(name_at(runtime, BASE + 32), "kept");
	for (int checkpoint = 0; checkpoint < 2; checkpoint++) {
		uint64_t version = space_version(runtime);

		assert_string_equal(name_at(runtime, BASE), "[replaced jit]+0x10000000");
		spaces_refresh(spaces);
		assert_int_equal(space_version(runtime) != version, checkpoint == 1);
	}
	assert_string_equal(name_at(runtime, BASE), "new");
}

static void what_changed_after_it_was_read_is_not_confirmed(void **state)
{
	static _Alignas(32) volatile uint64_t words[4] = { 1, 2, 3, 4 };
	struct space_memory kept;
	struct memory *memory = &kept.memory;
	uint64_t word;

	(void)state;
	space_memory_init(&kept, spaces_attach(spaces, getpid()));
	assert_true(memory->read(memory, (uintptr_t)&words[1], &word, sizeof(word)));
	words[0] = words[2] = 5;
	assert_true(memory->confirm(memory));

	assert_true(memory->read(memory, (uintptr_t)&words[2], &word, sizeof(word)));
	assert_int_equal(word, 3);
	assert_false(memory->confirm(memory));

	assert_true(memory->read(memory, (uintptr_t)&words[2], &word, sizeof(word)));
	assert_int_equal(word, 5);
	assert_true(memory->confirm(memory));
	space_memory_deinit(&kept);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, create, destroy)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_file_deleted_after_its_mapping_keeps_its_names),
		TEST(another_file_at_the_path_is_not_believed),
		TEST(a_file_truncated_or_overwritten_under_us_is_survived),
		TEST(a_fifo_in_its_place_is_not_opened),
		TEST(only_other_code_counts_as_replacing),
		TEST(a_mapping_in_the_middle_leaves_both_ends),
		TEST(a_child_shares_the_version_until_one_changes),
		TEST(a_perf_map_left_by_an_earlier_holder_of_the_pid_is_not_believed),
		TEST(a_reused_address_has_no_name_until_every_event_is_later),
		TEST(what_changed_after_it_was_read_is_not_confirmed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
