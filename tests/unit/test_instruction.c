/* The decoder against binutils' own, on all the code of the C library. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "stacks/unwind/instruction.h"

struct listed {
	uint64_t address;
	uint8_t bytes[32];
	size_t size;
	const char *text;
};

/* "  26050:\t48 83 ec 08   \tsub ...", or on arm64 with one word in the place of the bytes. */
static bool parse(char *line, struct listed *listed)
{
	char *at;

	*listed = (struct listed){ .address = strtoull(line, &at, 16) };
	if (strncmp(at, ":\t", 2) != 0 || !strchr(at + 2, '\t'))
		return false;
	for (at += 2; *at != '\t'; at += strspn(at, " ")) {
		size_t size = strcspn(at, " ") / 2;
		uint64_t value = strtoull(at, &at, 16);

		memcpy(listed->bytes + listed->size, &value, size);
		listed->size += size;
	}
	listed->text = at + 1;
	return true;
}

static uint64_t listed_target(const char *text)
{
	const char *end = strstr(text, " <"), *start = end;

	assert_non_null(end);
	while (start > text && !strchr(" \t", start[-1]))
		start--;
	return strtoull(start, NULL, 16);
}

static void check(const struct listed *listed, size_t *counts)
{
	struct instruction instruction;
	bool returns = !strncmp(listed->text, "ret", 3) || !strncmp(listed->text, "repz ret", 8);

	/* objdump joins x87's wait to the instruction after it. */
	if (listed->bytes[0] == 0x9b && listed->text[0] == 'f')
		return;
	if (!instruction_decode((struct bytes){ listed->bytes, sizeof(listed->bytes) },
				&instruction) ||
	    instruction.size != listed->size || returns != (instruction.flow == FLOW_RETURN) ||
	    (listed->text[0] == 'j' && instruction.flow == FLOW_ONWARD))
		fail_msg("wrong at %lx: %s", listed->address, listed->text);
	if (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_BRANCH)
		assert_int_equal(listed->address + instruction.distance,
				 listed_target(listed->text));
	counts[instruction.flow]++;
	assert_false(instruction_decode((struct bytes){ listed->bytes, listed->size - 1 },
					&instruction));
}

static FILE *disassemble(const char *path)
{
	const char *words[] = { "objdump", "-d", "--insn-width=16", path, NULL };
	posix_spawn_file_actions_t actions;
	FILE *listing = tmpfile();
	int status;
	pid_t pid;

	assert_non_null(listing);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, fileno(listing), STDOUT_FILENO);
	assert_int_equal(posix_spawnp(&pid, words[0], &actions, NULL, (char **)words, environ), 0);
	posix_spawn_file_actions_destroy(&actions);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
	rewind(listing);
	return listing;
}

static void agrees_with_objdump(void **state)
{
	size_t counts[FLOW_INDIRECT_JUMP + 1] = { 0 };
	struct listed listed;
	char line[1024];
	Dl_info library;

	(void)state;
	assert_true(dladdr(gnu_get_libc_version(), &library));

	FILE *listing = disassemble(library.dli_fname);

	while (fgets(line, sizeof(line), listing))
		if (parse(line, &listed))
			check(&listed, counts);
	assert_int_equal(fclose(listing), 0);
	for (size_t flow = 0; flow < ARRAY_SIZE(counts); flow++)
		assert_true(counts[flow] > 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(agrees_with_objdump) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
