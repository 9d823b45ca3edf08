#include "record/target/label.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "base/memory.h"
#include "base/vec.h"
#include "record/target/command_line.h"

enum {
	TITLE_MOST = 256
};

/* Each has a space on both sides. */
static const char known_words[] =
	/* What servers call their processes, and what those are doing. */
	" accepting active agent archiver arbiter authentication autovacuum background backup busy"
	" cache checkpointer child controller dispatcher down handler helper idle io is launcher"
	" listener loader logger logical main manager master monitor parallel pool priv process"
	" reading recovering replication scheduler server shutting spooler startup streaming"
	" supervisor waiting walreceiver walsender walsummarizer walwriter worker writer writing"
	" in transaction aborted"
	/* PostgreSQL's command tags. */
	" ALTER ANALYZE BEGIN BIND CALL CHECKPOINT CLOSE CLUSTER COMMIT COPY CREATE CURSOR DATABASE"
	" DEALLOCATE DECLARE DELETE DESCRIBE DISCARD DO DROP EXECUTE EXPLAIN EXTENSION FETCH "
	"FUNCTION"
	" GRANT INDEX INSERT LISTEN LOCK MATERIALIZED MERGE NOTIFY PARSE PREPARE PREPARED REFRESH"
	" REINDEX RELEASE REVOKE ROLE ROLLBACK SAVEPOINT SCHEMA SELECT SEQUENCE SET SHOW START "
	"TABLE"
	" TRANSACTION TRIGGER TRUNCATE TYPE UPDATE VACUUM VIEW ";

static bool is_known(const char *word)
{
	size_t length = strlen(word);

	for (const char *at = known_words; (at = strstr(at, word)); at++)
		if (at[-1] == ' ' && at[length] == ' ')
			return true;
	return false;
}

/* "[local]" or "HOST(PORT)". Before it, PostgreSQL has the names of the user and the database. */
static bool is_client_address(const char *word)
{
	const char *port = strchr(word, '(');

	return !strcmp(word, "[local]") || (port && port > word && isdigit((unsigned char)port[1]));
}

static char *label_of_title(struct argument_bytes arguments, const char *comm)
{
	size_t most = arguments.size < TITLE_MOST ? arguments.size : TITLE_MOST;
	AUTO_FREE char *title = xstrndup(arguments.bytes, most);
	char words[TITLE_MOST + 2], *end = words, *rest = NULL;
	const char *program = strtok_r(title, " ", &rest);

	/* A path with spaces in it is no title. */
	if (!program || strchr(program, '/'))
		return NULL;
	/* From an option or a path on, it repeats a command line. */
	for (char *word; (word = strtok_r(NULL, " ", &rest)) && !strchr("-/", *word);) {
		if (is_client_address(word)) {
			end = words;
			continue;
		}
		word += strspn(word, "([");
		word[strcspn(word, ")]")] = '\0';
		if (*word && is_known(word))
			end = stpcpy(stpcpy(end, " "), word);
	}
	return end > words ? xasprintf("%.*s:%s", (int)strcspn(comm, ": "), comm, words) : NULL;
}

char *label_of_script(struct argument_bytes arguments)
{
	const char *end = arguments.bytes + arguments.arguments_size;
	VEC(char *) argv = { 0 };

	for (const char *word = arguments.bytes, *nul;
	     word < end && (nul = memchr(word, '\0', end - word)); word = nul + 1)
		vec_push(&argv, (char *)word);
	vec_push(&argv, NULL);

	const char *script = command_line_script(argv.items);

	vec_deinit(&argv);
	return script ? xstrdup(script) : NULL;
}

char *label_of_process(struct argument_bytes arguments, const char *comm)
{
	return label_of_script(arguments) ?: label_of_title(arguments, comm);
}
