/* Which class a place in JavaScript source is right inside of. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "runtime/v8/classes.h"

#include <cmocka.h>

/* The place is the parenthesis after "here". */
static void assert_class(const char *source, const char *expected)
{
	struct v8_class_scan *scan = v8_class_scan_create();

	for (const char *at = source; *at; at++)
		v8_class_scan_add(scan, *at);

	struct v8_classes classes = v8_class_scan_finish(scan);
	const char *found = v8_class_at(&classes, strstr(source, "here(") + 4 - source);

	if (strcmp(found ?: "", expected) != 0)
		fail_msg("'%s' and not '%s' in: %s", found ?: "", expected, source);
	v8_classes_deinit(&classes);
}

static void only_members_have_a_class(void **state)
{
	(void)state;
	assert_class("class A { here() {} }", "A");
	assert_class("class A{a(){}}class B extends A{static async*here(){}}", "B");
	assert_class("class A extends mix(class B { b() {} }, {}) { here() {} }", "A");
	assert_class("class A { a() { return class B { here() {} } } }", "B");
	assert_class("class A { a() { class B {} } here() {} }", "A");
	assert_class("exports.A = class extends B { here() {} }", "A");
	assert_class("let A = class B { here() {} }", "B");
	assert_class("a == class { here() {} }", "");
	assert_class("class A { a() { function here() {} } }", "");
	assert_class("class A { a = { here() {} } }", "");
	assert_class("class A {} function here() {}", "");
	assert_class("a.class\nb\n{ function here() {} }", "");
	assert_class("a = { class: { here() {} } }", "");
}

static void literals_and_comments_hide_brackets(void **state)
{
	static const char *const statements[] = {
		"'}' + \"\\\"}\" + '\\\r\n}'",
		"`}${ { a: `}` } }\\${\n`",
		"/* } **/ /*/ } */ // }\n",
		"a = /[/}]\\/}/g",
		"return /}/",
		"if (a) /}/.test(b)",
		"a = b / (c / d) / e[f / g] / 2",
		"a = b++ / (c / 2)",
		"a = b.return / (c / 2)",
		"'class B {'",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(statements); i++) {
		AUTO_FREE char *source = xasprintf(
			"#!/bin/it's\nclass A { a() { %s } here() {} } //", statements[i]);

		assert_class(source, "A");
	}
}

static void a_source_that_cannot_be_followed_has_no_classes(void **state)
{
	char deep[4096] = "class A { here() {} }";

	(void)state;
	assert_class("class A { here() {} } }", "");
	assert_class("class A { here() {} } (", "");
	assert_class("class A { here() {} } '\n'", "");
	memset(deep + 21, '[', 2000);
	memset(deep + 2021, ']', 2000);
	assert_class(deep, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_members_have_a_class),
		cmocka_unit_test(literals_and_comments_hide_brackets),
		cmocka_unit_test(a_source_that_cannot_be_followed_has_no_classes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
