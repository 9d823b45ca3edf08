#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/comm.h"
#include "base/memory.h"
#include "record/target/command_line.h"

static void only_the_script_is_told(void **state)
{
	static const char *const cases[][2] = {
		{ "mysql -pSECRET db", "" },
		{ "env TOKEN=SECRET python3 app.py", "" },
		{ "python3-config SECRET", "" },
		{ "/usr/bin/python3.13t -uB -W SECRET -XSECRET /srv/app.py SECRET", "app.py" },
		{ "python -m http.server SECRET", "http.server" },
		{ "python -Imvenv SECRET", "venv" },
		{ "python -- app.py SECRET", "app.py" },
		{ "python -uc SECRET SECRET.py", "" },
		{ "python - SECRET", "" },
		{ "python -- - SECRET", "" },
		{ "python --unheard-of SECRET app.py", "" },
		{ "python -W", "" },
		{ "python -m", "" },
		{ "python", "" },
		{ "java -Dkey=SECRET -Xmx1g -cp SECRET.jar org.Main SECRET", "org.Main" },
		{ "java -jar -Dkey=SECRET lib/app.jar SECRET", "app.jar" },
		{ "java --add-opens SECRET -p SECRET --module=app/org.Main SECRET", "org.Main" },
		{ "java @options SECRET", "" },
		{ "java -unheard-of SECRET Main", "" },
		{ "node --max-old-space-size=64 -r SECRET.js server.js SECRET", "server.js" },
		{ "node --unheard-of server.mjs SECRET", "server.mjs" },
		{ "node --unheard-of SECRET server.js", "" },
		{ "node -e SECRET", "" },
		{ "node --eval=SECRET SECRET.js", "" },
		{ "bash -eo pipefail +x job.sh SECRET", "job.sh" },
		{ "sh -ec SECRET SECRET", "" },
		{ "bash -s SECRET", "" },
		{ "ruby3.1 -W0 -I SECRET app.rb SECRET", "app.rb" },
		{ "ruby -W0e SECRET", "" },
		{ "perl -MSECRET -i.bak tool.pl SECRET", "tool.pl" },
		{ "perl -0777ne SECRET", "" },
		{ "php8.2 -d key=SECRET -f index.php SECRET", "index.php" },
		{ "php -- SECRET", "" },
		{ "php -r SECRET", "" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *line = xstrdup(cases[i][0]);
		char *argv[16] = { 0 }, **next = argv;

		for (char *rest = line; rest;)
			*next++ = strsep(&rest, " ");

		AUTO_FREE char *whole = command_line_whole(argv);

		assert_string_equal(command_line_script(argv) ?: "", cases[i][1]);
		assert_string_equal(whole, cases[i][0]);
	}
}

static void a_huge_line_is_cut_and_says_so(void **state)
{
	AUTO_FREE char *word = memset(xcalloc(20001, 1), 'x', 20000);
	AUTO_FREE char *line = command_line_whole((char *[]){ word, word, word, NULL });

	(void)state;
	assert_int_equal(strlen(line), 32003);
	assert_string_equal(line + 31999, "x...");
}

static void only_a_star_is_special_in_a_name(void **state)
{
	(void)state;
	assert_true(comm_matches("worker-12", "work*"));
	assert_true(comm_matches("kworker/0:1", "*work*:*"));
	assert_true(comm_matches("[ET_NET 0]", "[ET_NET *]"));
	assert_true(comm_matches("a\\b", "a\\b"));
	assert_true(comm_matches("tokio-runtime-w", "tokio-runtime-worker*"));
	assert_false(comm_matches("tokio-runtime-w", "*pool"));
	assert_false(comm_matches("worker-12", "worker"));
	assert_false(comm_matches("ab", "a?"));
	assert_false(comm_matches("a", "[a]"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_script_is_told),
		cmocka_unit_test(a_huge_line_is_cut_and_says_so),
		cmocka_unit_test(only_a_star_is_special_in_a_name),
	};

	return cmocka_run_group_tests_name("command line", tests, NULL, NULL);
}
