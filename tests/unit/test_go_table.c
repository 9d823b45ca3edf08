#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "stacks/elf/go_table.h"

enum {
	TYPES = 0x4a0000,
	TABLE = 0x500000,
	GOFUNC = 0x580000,
	WORDS = 48
};

static uint64_t address_in(const uint64_t *words)
{
	return go_function_data_address((struct bytes){ (const uint8_t *)words, 8 * WORDS },
					0xfffffff1, TABLE);
}

/* The words of runtime.moduledata from `types` on. */
static void function_data_is_found_in_each_layout(void **state)
{
	/* types, etypes, rodata, gofunc, textsectmap */
	const uint64_t go_1_20[WORDS] = { [37] = TYPES, 0x4f0000, TYPES, GOFUNC, 0x4f1000, 1, 1 };
	/* types, typedesclen, etypes, itaboffset, itabsize, rodata, gofunc */
	const uint64_t go_1_27[WORDS] = { [37] = TYPES, 0x9000, 0x4f0000, 0xa000,
					  0x800,        TYPES,  GOFUNC };

	(void)state;
	assert_int_equal(address_in(go_1_20), GOFUNC);
	assert_int_equal(address_in(go_1_27), GOFUNC);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(function_data_is_found_in_each_layout),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
