#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/vec.h"
#include "record/bpf/kernel_types.h"

static struct btf *small_kernel(void)
{
	struct btf *btf = btf__new_empty();
	int number = btf__add_int(btf, "int", 4, BTF_INT_SIGNED);
	int other = btf__add_struct(btf, "other", 4);

	btf__add_field(btf, "x", number, 0, 0);

	int pointer = btf__add_ptr(btf, other);
	int state = btf__add_enum64(btf, "state", 8, false);

	btf__add_enum64_value(btf, "RUNNING", 1ULL << 40);
	btf__add_func_proto(btf, number);
	btf__add_func_param(btf, "argument", number);
	btf__add_typedef(btf, "task", number);
	btf__add_struct(btf, "task", 16);
	btf__add_field(btf, "link", pointer, 0, 0);
	btf__add_field(btf, "state", state, 64, 0);
	return btf;
}

static void the_excerpt_has_what_our_structures_contain(void **state)
{
	struct btf *whole = small_kernel(), *ours = btf__new_empty();
	AUTO_CLOSE int fd = memfd_create("excerpt", 0);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);

	(void)state;
	btf__add_struct(ours, "task___old", 0);
	assert_null(kernel_types_write(whole, ours, fd));

	struct btf *excerpt = btf__parse_raw(path);

	assert_non_null(excerpt);
	assert_int_equal(btf__find_by_name_kind(excerpt, "task", BTF_KIND_STRUCT), 1);
	assert_true(btf__find_by_name(excerpt, "other") < 0);

	const struct btf_member *member = &btf_members(btf__type_by_id(excerpt, 1))[1];
	const struct btf_enum64 *value = btf_enum64(btf__type_by_id(excerpt, member->type));

	assert_string_equal(btf__name_by_offset(excerpt, member->name_off), "state");
	assert_int_equal(member->offset, 64);
	assert_string_equal(btf__name_by_offset(excerpt, value->name_off), "RUNNING");
	btf__free(excerpt);
	btf__free(ours);
	btf__free(whole);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_excerpt_has_what_our_structures_contain),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
