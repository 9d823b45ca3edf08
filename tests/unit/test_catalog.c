#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "store/catalog.h"

static void equal_things_get_equal_ids_as_the_catalog_grows(void **state)
{
	struct catalog *catalog = catalog_create();
	const char *first = catalog_string(catalog, catalog_add_string(catalog, "name 1"));
	char text[32];

	(void)state;
	for (int round = 0; round < 2; round++) {
		for (uint32_t i = 1; i <= 20000; i++) {
			snprintf(text, sizeof(text), "name %u", i);
			assert_int_equal(catalog_add_string(catalog, text), i);
			assert_string_equal(catalog_string(catalog, i), text);
			assert_int_equal(catalog_add_module(catalog, &(struct module){ i, 1 }), i);
			assert_int_equal(catalog_add_frame(catalog, &(struct frame){ .name = i }),
					 i);
			assert_int_equal(catalog_add_stack(catalog, i - 1, i), i);
		}
	}
	assert_ptr_equal(catalog_string(catalog, 1), first);
	assert_int_equal(catalog_counts(catalog).stacks, 20001);
	assert_int_equal(catalog_add_string(catalog, NULL), 0);
	assert_string_equal(catalog_string(catalog, 0), "");
	catalog_destroy(catalog);
}

static void a_frame_named_later_keeps_its_id(void **state)
{
	struct catalog *catalog = catalog_create();
	struct frame frame = { .name = catalog_add_string(catalog, "jit+0x10"), .unnamed = true };
	frame_id id = catalog_add_frame(catalog, &frame);

	(void)state;
	catalog_name_frame(catalog, id, catalog_add_string(catalog, "handler"));
	assert_int_equal(catalog_add_frame(catalog, &frame), id);
	assert_false(catalog_frame(catalog, id)->unnamed);
	assert_string_equal(catalog_string(catalog, catalog_frame(catalog, id)->name), "handler");
	catalog_destroy(catalog);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_things_get_equal_ids_as_the_catalog_grows),
		cmocka_unit_test(a_frame_named_later_keeps_its_id),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
