/* Requests to the parser, and jobs that behave as a parser would once a file has taken it over. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/units.h"
#include "stacks/files/binary.h"

enum {
	MEMORY_BYTES = 512 << 20
};

const char greeting[] = "read from the file";

static struct notes notes;
static struct parser *parser;
static struct binary *self, *zlib;

static struct binary *open_binary(const char *path)
{
	return binary_create(parser, path, root_find(NULL, path), "");
}

static int create(void **state)
{
	AUTO_FREE char *own_path = realpath("/proc/self/exe", NULL);
	Dl_info info;

	(void)state;
	parser = parser_create(&(struct parser_options){
		.memory_bytes = MEMORY_BYTES, .file_ns = NS_PER_S, .notes = &notes });
	dladdr(dlsym(dlopen("libz.so.1", RTLD_NOW), "deflate"), &info);
	self = open_binary(own_path);
	zlib = open_binary(info.dli_fname);
	return 0;
}

static int destroy(void **state)
{
	(void)state;
	binary_destroy(self);
	binary_destroy(zlib);
	parser_destroy(parser);
	return 0;
}

static struct bytes ask(module_job *job)
{
	return binary_ask(self, NULL, job, (struct bytes){ 0 });
}

static void symbols_sections_and_bytes_are_found(void **state)
{
	struct binary_extent symbol = binary_symbol(self, NULL, "greeting");
	struct binary_extent section = binary_section(self, ".rodata");
	struct bytes text = binary_bytes(self, symbol.address, symbol.size);

	(void)state;
	assert_int_equal(text.size, sizeof(greeting));
	assert_memory_equal(text.data, greeting, sizeof(greeting));
	assert_in_range(symbol.address, section.address, section.address + section.size - 1);
	assert_int_equal(binary_symbol(self, NULL, "greet").address, 0);
	assert_int_equal(binary_section(self, ".absent").size, 0);
	assert_int_equal(binary_bytes(self, UINT64_MAX / 2, 8).size, 0);
}

static bool can_map(size_t size, int flags)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

static void try_rights(struct module_file *module, struct bytes request, struct message *reply)
{
	uint8_t allowed[] = { can_map(MEMORY_BYTES / 8, MAP_PRIVATE),
			      module->search->open(DEBUG_IN_ROOT, module->path) != NULL,
			      can_map(MEMORY_BYTES, MAP_PRIVATE),
			      can_map(4096, MAP_SHARED),
			      open(module->path, O_RDONLY) >= 0,
			      socket(AF_UNIX, SOCK_STREAM, 0) >= 0,
			      kill(0, 0) == 0,
			      helper_ask(BYTES_OF("\0/proc/self/status")) >= 0 };

	(void)request;
	MESSAGE_ADD(reply, allowed);
}

static void the_parser_gets_some_memory_and_elf_files_and_no_more(void **state)
{
	const uint8_t expected[8] = { true, true };
	struct bytes allowed = ask(try_rights);

	(void)state;
	assert_int_equal(allowed.size, sizeof(expected));
	assert_memory_equal(allowed.data, expected, sizeof(expected));
}

static void reply_too_much(struct module_file *module, struct bytes request, struct message *reply)
{
	(void)module, (void)request;
	message_extend(reply, 17 << 20);
}

static void ask_without_end(struct module_file *module, struct bytes request, struct message *reply)
{
	(void)request, (void)reply;
	for (;;)
		module->search->open(DEBUG_IN_ROOT, "/nonexistent");
}

static void crash(struct module_file *module, struct bytes request, struct message *reply)
{
	(void)module, (void)request, (void)reply;
	__builtin_trap();
}

static void a_bad_job_is_counted_and_costs_only_its_file(void **state)
{
	uint64_t failures = helpers_usage().failures;

	assert_int_equal(ask(*state).size, 0);
	assert_in_range(helpers_usage().failures - failures, 2, 3);
	assert_int_equal(self->use, BINARY_USE_UNWIND_TABLES);
	assert_int_not_equal(binary_symbol(zlib, NULL, "deflate").address, 0);
	assert_int_equal(zlib->use, BINARY_USE_ALL);
}

#define TEST(function, job) cmocka_unit_test_prestate_setup_teardown(function, create, destroy, job)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(symbols_sections_and_bytes_are_found, NULL),
		TEST(the_parser_gets_some_memory_and_elf_files_and_no_more, NULL),
		TEST(a_bad_job_is_counted_and_costs_only_its_file, reply_too_much),
		TEST(a_bad_job_is_counted_and_costs_only_its_file, ask_without_end),
		TEST(a_bad_job_is_counted_and_costs_only_its_file, crash),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
