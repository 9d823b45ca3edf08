/* Labels tell a process's role, and nothing of its arguments. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/memory.h"
#include "record/target/label.h"

#define WHOLE(text) ((struct argument_bytes){ text, sizeof(text), sizeof(text) })

static void expect(struct argument_bytes arguments, const char *comm, const char *expected)
{
	AUTO_FREE char *label = label_of_process(arguments, comm);

	assert_string_equal(label ?: "", expected);
}

static void a_title_keeps_its_role_and_state(void **state)
{
	(void)state;
	expect(WHOLE("postgres: 15/main: worker cache 10.0.0.7(5123) idle in transaction "
		     "(aborted)"),
	       "postgres", "postgres: idle in transaction aborted");
	expect(WHOLE("postgres: ann shop [local] ALTER TABLE waiting"), "postgres",
	       "postgres: ALTER TABLE waiting");
	expect(WHOLE("gunicorn: worker [app:create('hunter2')]"), "gunicorn: worke",
	       "gunicorn: worker");
	expect(WHOLE("nginx: master process /usr/sbin/nginx -g worker"), "nginx",
	       "nginx: master process");
}

static void arguments_are_no_title(void **state)
{
	(void)state;
	expect(WHOLE("mysql\0worker\0-phunter2"), "mysql", "");
	expect(WHOLE("browser --token=hunter2 worker"), "browser", "");
	expect(WHOLE("/opt/my worker"), "my worker", "");
	expect(WHOLE("hunter2 idle"), "job", "job: idle");
	expect(WHOLE("sh\0-c\0echo hunter2"), "sh", "");
	expect(WHOLE(""), "sh", "");
}

static void a_script_is_named_only_if_it_is_whole(void **state)
{
	static const char line[] = "python3\0-u\0/srv/job.py\0hunter2";

	(void)state;
	expect(WHOLE(line), "python3", "job.py");
	expect((struct argument_bytes){ line, 18, 18 }, "python3", "");
	/* What follows the arguments is the environment. */
	expect((struct argument_bytes){ line, sizeof(line), sizeof("python3") }, "python3", "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_title_keeps_its_role_and_state),
		cmocka_unit_test(arguments_are_no_title),
		cmocka_unit_test(a_script_is_named_only_if_it_is_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
