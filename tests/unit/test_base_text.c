#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"

static void expect_printable(const char *text, const char *expected)
{
	AUTO_FREE char *printable = text_printable(text);

	assert_string_equal(printable, expected);
}

static void ordinary_text_is_kept(void **state)
{
	(void)state;
	expect_printable("", "");
	expect_printable("std::map<K, V>::at", "std::map<K, V>::at");
	expect_printable("größe 待つ 🔥", "größe 待つ 🔥");
}

static void control_characters_are_spelled_out(void **state)
{
	(void)state;
	expect_printable("a\x1b[2J\r\n\x7f", "a\\x1b[2J\\x0d\\x0a\\x7f");
	expect_printable("\xc2\x9b", "\\xc2\\x9b");          /* the one-character CSI */
	expect_printable("\xe2\x80\xae", "\\xe2\\x80\\xae"); /* right-to-left override */
}

static void invalid_utf8_is_spelled_out(void **state)
{
	(void)state;
	expect_printable("\xff\x80", "\\xff\\x80");
	expect_printable("cut \xe5\xbe", "cut \\xe5\\xbe");
	expect_printable("\xc0\xaf", "\\xc0\\xaf");                   /* overlong */
	expect_printable("\xed\xa0\x80", "\\xed\\xa0\\x80");          /* a surrogate */
	expect_printable("\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"); /* past U+10FFFF */
}

static void distance_counts_edits(void **state)
{
	(void)state;
	assert_int_equal(text_distance("report", "REPORT"), 0);
	assert_int_equal(text_distance("report", "reprot"), 1);
	assert_int_equal(text_distance("report", "repot"), 1);
	assert_int_equal(text_distance("report", "record"), 2);
	assert_int_equal(text_distance("kitten", "sitting"), 3);
	assert_int_equal(text_distance("", "why"), 3);
	assert_int_equal(text_distance("why", ""), 3);
}

static void white_space_is_trimmed_only_at_the_ends(void **state)
{
	char padded[] = " \t two words\r\n", blank[] = " \n";

	(void)state;
	assert_string_equal(text_skip_spaces(padded), "two words\r\n");
	assert_string_equal(text_trim(padded), "two words");
	assert_string_equal(text_trim(blank), "");
}

static void wrapping_keeps_the_cause_and_kind(void **state)
{
	struct error *os = error_wrap(error_os(ENOENT, "cannot open %s", "x"), "step %d", 2);
	struct error *usage = error_wrap(error_usage("needs a value"), "--pid");

	(void)state;
	assert_string_equal(os->message, "step 2: cannot open x: no such file or directory");
	assert_int_equal(os->errnum, ENOENT);
	assert_false(os->usage);
	assert_true(usage->usage);
	assert_null(error_wrap(NULL, "nothing failed"));
	error_destroy(os);
	error_destroy(usage);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ordinary_text_is_kept),
		cmocka_unit_test(control_characters_are_spelled_out),
		cmocka_unit_test(invalid_utf8_is_spelled_out),
		cmocka_unit_test(distance_counts_edits),
		cmocka_unit_test(white_space_is_trimmed_only_at_the_ends),
		cmocka_unit_test(wrapping_keeps_the_cause_and_kind),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
