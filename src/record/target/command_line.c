#include "record/target/command_line.h"

#include <stdbool.h>
#include <string.h>

#include "base/memory.h"

/* Lists of words are separated by spaces. Only what is listed is stepped over: a value that was
 * taken for a flag would be taken for the script. */
struct interpreter {
	const char *names; /* without a version at the end */
	const char *extensions;
	/* Options of one letter, which may be run together. */
	const char *flag_letters;
	const char *value_letters;  /* take the rest of the word, or else the next word */
	const char *suffix_letters; /* take the rest of the word */
	const char *script_letters; /* their value is the script */
	/* Options that are a word. Those with "=" are flags, unless listed as something else. */
	const char *flags, *value_options, *script_options, *code_options;
	const char *flag_prefixes;
};

static const struct interpreter interpreters[] = {
	{
		.names = "python pypy",
		.flag_letters = "bBdEiIOPqRsSuvx",
		.value_letters = "WX",
		.script_letters = "m",
		.value_options = "--check-hash-based-pycs",
	},
	{
		.names = "java",
		.flags = "-jar --enable-preview --show-version -showversion -server -client -esa "
			 "-dsa",
		.value_options = "-cp -classpath --class-path -p --module-path --add-modules "
				 "--add-opens --add-exports --add-reads --patch-module --source "
				 "--upgrade-module-path --limit-modules --enable-native-access",
		.script_options = "-m --module",
		.flag_prefixes = "-D -X -ea -da -enable -disable -verbose -agent -javaagent:",
	},
	{
		.names = "node nodejs",
		.extensions = ".js .mjs .cjs .ts .mts .cts",
		.value_letters = "rC",
		.flags = "--inspect --inspect-brk --expose-gc --enable-source-maps --watch",
		.value_options = "--require --import --loader --experimental-loader --conditions "
				 "--env-file --title",
		.code_options = "--eval --print",
		.flag_prefixes = "--no- --perf-basic-prof",
	},
	{
		.names = "sh ash dash bash zsh",
		.flag_letters = "aBCeEfhHlmnpPrTuvx",
		.value_letters = "oO",
		.flags = "--login --noprofile --norc --posix",
		.value_options = "--rcfile --init-file",
	},
	{
		.names = "ruby",
		.extensions = ".rb",
		.flag_letters = "01234567adlnpsSvwW",
		.value_letters = "CEIr",
		.suffix_letters = "Fix",
		.flags = "--jit --yjit",
		.flag_prefixes = "--enable- --disable-",
	},
	{
		.names = "perl",
		.flag_letters = "01234567aflnpsStTUwWX",
		.value_letters = "I",
		.suffix_letters = "FimMx",
	},
	{
		.names = "php",
		.flag_letters = "CHnq",
		.value_letters = "cdz",
		.script_letters = "f",
		.code_options = "-- --run --process-begin --process-code --process-end --server",
	},
	{ .names = "lua luajit", .flag_letters = "EW", .value_letters = "jl" },
};

enum option_kind {
	OPTION_FLAG,         /* or it holds its own value */
	OPTION_BEFORE_VALUE, /* the next word */
	OPTION_SCRIPT,
	OPTION_UNSURE,    /* it may take the next word */
	OPTION_NO_SCRIPT, /* none follows, or none can be told */
};

static bool list_has(const char *list, const char *text, size_t length, bool as_prefix)
{
	for (size_t own; list && (own = strcspn(list, " ")); list += own + !!list[own])
		if ((as_prefix ? own <= length : own == length) && !strncmp(list, text, own))
			return true;
	return false;
}

static bool has_letter(const char *letters, char letter)
{
	return letters && strchr(letters, letter);
}

static const struct interpreter *interpreter_of(const char *program)
{
	const char *name = basename(program);
	size_t length = strcspn(name, "0123456789");

	/* A version may end in the letter of a build, as in python3.13t. */
	if (strlen(name + length) > strspn(name + length, "0123456789.") + 1)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(interpreters); i++)
		if (list_has(interpreters[i].names, name, length, false))
			return &interpreters[i];
	return NULL;
}

static enum option_kind read_letters(const struct interpreter *interpreter, const char *letter,
				     const char **value)
{
	while (*letter && has_letter(interpreter->flag_letters, *letter))
		letter++;
	if (!*letter || has_letter(interpreter->suffix_letters, *letter))
		return OPTION_FLAG;
	*value = letter[1] ? letter + 1 : NULL;
	if (has_letter(interpreter->value_letters, *letter))
		return *value ? OPTION_FLAG : OPTION_BEFORE_VALUE;
	return has_letter(interpreter->script_letters, *letter) ? OPTION_SCRIPT : OPTION_NO_SCRIPT;
}

/* Sets *value if the word holds one. */
static enum option_kind read_option(const struct interpreter *interpreter, const char *word,
				    const char **value)
{
	size_t length = strcspn(word, "=");

	*value = word[length] ? word + length + 1 : NULL;
	if (!word[1] || list_has(interpreter->code_options, word, length, false))
		return OPTION_NO_SCRIPT;
	if (!strcmp(word, "--") || list_has(interpreter->script_options, word, length, false))
		return OPTION_SCRIPT;
	if (list_has(interpreter->value_options, word, length, false))
		return *value ? OPTION_FLAG : OPTION_BEFORE_VALUE;
	if (list_has(interpreter->flags, word, length, false) ||
	    list_has(interpreter->flag_prefixes, word, length, true))
		return OPTION_FLAG;
	if (word[1] == '-')
		return *value ? OPTION_FLAG : OPTION_UNSURE;
	return read_letters(interpreter, word + 1, value);
}

static bool has_extension(const struct interpreter *interpreter, const char *word)
{
	const char *dot = strrchr(word, '.');

	return dot && list_has(interpreter->extensions, dot, strlen(dot), false);
}

static const char *find_script(const struct interpreter *interpreter, char *const *word)
{
	enum option_kind kind = OPTION_FLAG;

	for (const char *value; *word && strchr("-+", **word) && **word; word++) {
		kind = read_option(interpreter, *word, &value);
		if (kind == OPTION_SCRIPT)
			return value ?: word[1];
		if (kind == OPTION_NO_SCRIPT || (kind == OPTION_BEFORE_VALUE && !*++word))
			return NULL;
	}
	/* Java reads more arguments from @FILE. */
	if (!*word || **word == '@')
		return NULL;
	return kind != OPTION_UNSURE || has_extension(interpreter, *word) ? *word : NULL;
}

const char *command_line_script(char *const *argv)
{
	const struct interpreter *interpreter = argv[0] ? interpreter_of(argv[0]) : NULL;
	const char *script = interpreter ? find_script(interpreter, argv + 1) : NULL;

	return script && *script != '-' && *basename(script) ? basename(script) : NULL;
}

char *command_line_without_arguments(char *const *argv)
{
	const char *script = command_line_script(argv);

	return script ? xasprintf("%s %s", argv[0], script) : xstrdup(argv[0]);
}

char *command_line_whole(char *const *argv)
{
	enum {
		LENGTH_MOST = 32000
	};
	char *line = xcalloc(LENGTH_MOST + sizeof(" ..."), 1), *end = line;

	for (char *const *word = argv; *word; word++) {
		if (word > argv)
			*end++ = ' ';
		end = mempcpy(end, *word, strnlen(*word, line + LENGTH_MOST - end));
		if (end - line >= LENGTH_MOST) {
			memcpy(end, "...", sizeof("..."));
			break;
		}
	}
	return line;
}
