/* Infers frames from the machine code of libraries that have unwind tables, which hold the answer.
 * No symbols are used, as in a stripped library. An argument names another file to try. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>

#include "stacks/elf/cfi_extents.h"
#include "stacks/unwind/cfi.h"
#include "stacks/unwind/inferred_step.h"
#include "stacks/unwind/instruction.h"

enum {
	/* Of the instructions, one in this many is tried; of the calls, one in fewer. */
	INSTRUCTION_STRIDE = 31,
	CALL_STRIDE = 3
};

struct tally {
	size_t met, right, wrong, unknown;
};

static const char *path;

static bool agree(struct unwind_rule ours, struct unwind_rule theirs)
{
	/* With a frame pointer, either register can tell the frame. */
	if (ours.kind != theirs.kind)
		return theirs.kind == UNWIND_RULE_FROM_FP || ours.kind == UNWIND_RULE_COMPLEX ||
		       (ours.fp_offset && ours.fp_offset == theirs.fp_offset);
	return ours.cfa_offset == theirs.cfa_offset &&
	       (ours.fp_offset == theirs.fp_offset || !ours.fp_offset) &&
	       (ours.return_offset == theirs.return_offset || !ours.return_offset);
}

static void compare(Dwarf_CFI *cfi, struct code code, uint64_t base, struct tally *tally)
{
	struct step ours, theirs;

	if (tally->met++ % (code.returns ? CALL_STRIDE : INSTRUCTION_STRIDE) ||
	    !cfi_step(cfi, base + code.pc - code.returns, &theirs) || theirs.kind != STEP_EXACT ||
	    step_simplify(&theirs).kind == UNWIND_RULE_COMPLEX)
		return;
	if (!infer_step(code, (struct function_bounds){ 0 }, &ours))
		tally->unknown++;
	else if (agree(step_simplify(&ours), step_simplify(&theirs)))
		tally->right++;
	else
		tally->wrong++;
}

static void compare_function(const struct elf_file *file, Dwarf_CFI *cfi, struct cfi_extent extent,
			     struct tally *instructions, struct tally *calls)
{
	const GElf_Phdr *segment = elf_file_segment_at(file, extent.start);
	uint64_t base = segment->p_vaddr;
	struct bytes bytes = elf_file_bytes_at(file, base);
	struct operation operation;
	struct step first;

	/* Cold parts begin inside a frame. Most are where exceptions land, which takes tables. */
	if (!cfi_step(cfi, extent.start, &first) || first.cfa.offset > 8)
		return;
	for (size_t at = extent.start - base; at < extent.start + extent.size - base &&
					      operation_decode(bytes_from(bytes, at), &operation);
	     at += operation.size) {
		if (!operation.is_padding && !operation.traps)
			compare(cfi, (struct code){ bytes, at, false }, base, instructions);
		if (operation.calls)
			compare(cfi, (struct code){ bytes, at + operation.size, true }, base,
				calls);
	}
}

static void assert_mostly_right(const char *what, struct tally tally)
{
	size_t tried = tally.right + tally.wrong + tally.unknown;

	print_message("%s: %zu right, %zu wrong, %zu unknown\n", what, tally.right, tally.wrong,
		      tally.unknown);
	assert_true(tried > 1000);
	assert_true(tally.wrong < tried / 300);
	assert_true(tally.unknown < tried / 100);
}

static void inferred_frames_are_those_of_the_tables(void **state)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_CLOSE_ELF struct elf_file *file = elf_file_open(fd);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(file->elf);
	struct tally instructions = { 0 }, calls = { 0 };
	GElf_Shdr text;

	(void)state;
	assert_non_null(elf_file_section(file, ".text", &text));
	for (struct cfi_extent extent = { 0 }; cfi_extent_next(file, &extent);)
		if (extent.start - text.sh_addr < text.sh_size)
			compare_function(file, cfi, extent, &instructions, &calls);
	dwarf_cfi_end(cfi);
	assert_mostly_right("instructions", instructions);
	assert_mostly_right("calls", calls);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		inferred_frames_are_those_of_the_tables) };
	Dl_info libc;

	dladdr(dlsym(RTLD_NEXT, "getppid"), &libc);
	path = argc > 1 ? argv[1] : libc.dli_fname;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
