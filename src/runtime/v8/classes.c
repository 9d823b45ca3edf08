/* This is no parser: it follows only brackets, and the literals and comments that hide them. */
#include "runtime/v8/classes.h"

#include <string.h>

#include "base/text.h"

enum {
	DEPTH_MOST = 1024,
	MARKS_MOST = 1 << 20,
	NAMES_BYTES_MOST = 1 << 20,
	WORD_SIZE = 256,
};

enum place {
	IN_CODE,
	AFTER_SLASH,
	IN_LINE_COMMENT,
	IN_BLOCK_COMMENT,
	IN_STRING,
	IN_TEMPLATE,
	IN_PATTERN,
	IN_PATTERN_SET,
	LOST
};

/* How far `class NAME extends ...` has come. */
enum heading {
	NO_HEADING,
	AFTER_CLASS,
	AFTER_NAME,
	AFTER_EXTENDS
};

/* What lies between two brackets. */
struct level {
	char closer;
	bool is_condition;    /* of an `if` or a loop, so a statement follows */
	bool is_substitution; /* in a template */
	enum heading heading;
	uint32_t name, heading_name; /* as in a mark */
};

struct v8_class_scan {
	struct v8_classes classes;
	struct level levels[DEPTH_MOST];
	size_t depth;
	uint32_t position; /* of the next character */
	enum place place;
	uint16_t previous; /* 0 if it cannot be the first of a pair, such as the end of a comment */
	uint16_t quote;
	bool is_escaped;
	bool expects_value; /* a slash opens a regular expression */
	uint16_t sign;      /* the last token, or 0 if that was a word or a literal */
	char word[WORD_SIZE], last_word[WORD_SIZE];
	size_t word_length;
};

void v8_classes_deinit(struct v8_classes *classes)
{
	vec_deinit(&classes->marks);
	vec_deinit(&classes->names);
}

const char *v8_class_at(const struct v8_classes *classes, uint32_t position)
{
	size_t after = FIRST_WHERE(mark, &classes->marks, mark->position > position);
	uint32_t name = after ? classes->marks.items[after - 1].name : 0;

	return name ? classes->names.items + name - 1 : NULL;
}

struct v8_class_scan *v8_class_scan_create(void)
{
	struct v8_class_scan *scan = xcalloc(1, sizeof(*scan));

	scan->expects_value = true;
	return scan;
}

static bool ends_line(uint16_t character)
{
	return character == '\n' || character == '\r' || character == 0x2028 || character == 0x2029;
}

static bool is_space(uint16_t character)
{
	return character <= ' ' || character == 0xa0 || character == 0xfeff || ends_line(character);
}

static bool is_in_word(uint16_t character)
{
	uint16_t lower = character | 0x20;

	return (lower >= 'a' && lower <= 'z') || (character >= '0' && character <= '9') ||
	       character == '_' || character == '$' || character == '#' ||
	       (character >= 0x80 && !is_space(character));
}

static bool is_one_of(const char *word, const char *const *words)
{
	for (; *words; words++)
		if (*word == **words && !strcmp(word, *words))
			return true;
	return false;
}

#define IS_ONE_OF(word, ...) is_one_of(word, (const char *const[]){ __VA_ARGS__, NULL })

static uint32_t keep_name(struct v8_class_scan *scan, const char *name)
{
	size_t start = scan->classes.names.count, size = strlen(name) + 1;

	if (size == 1 || start >= NAMES_BYTES_MOST)
		return 0;
	vec_reserve(&scan->classes.names, start + size);
	memcpy(scan->classes.names.items + start, name, size);
	scan->classes.names.count += size;
	return start + 1;
}

static void end_word(struct v8_class_scan *scan)
{
	struct level *level = &scan->levels[scan->depth];
	const char *word = scan->word;
	bool is_property = scan->sign == '.';

	scan->word[scan->word_length] = '\0';
	if (!is_property && IS_ONE_OF(word, "class")) {
		level->heading = AFTER_CLASS;
		/* One without a name takes that of what it is assigned to. */
		level->heading_name = scan->sign == '=' ? keep_name(scan, scan->last_word) : 0;
	} else if (level->heading && IS_ONE_OF(word, "extends")) {
		level->heading = AFTER_EXTENDS;
	} else if (level->heading == AFTER_CLASS) {
		level->heading = AFTER_NAME;
		level->heading_name = keep_name(scan, word);
	} else if (level->heading == AFTER_NAME) {
		level->heading = NO_HEADING;
	}
	scan->expects_value =
		!is_property && IS_ONE_OF(word, "return", "typeof", "case", "in", "of", "delete",
					  "void", "throw", "else", "do", "yield", "await");
	memcpy(scan->last_word, word, scan->word_length + 1);
	scan->word_length = scan->sign = 0;
}

static void mark_level(struct v8_class_scan *scan, uint32_t former_name)
{
	uint32_t name = scan->levels[scan->depth].name;

	if (scan->classes.marks.count == MARKS_MOST)
		scan->place = LOST;
	else if (name != former_name)
		vec_push(&scan->classes.marks,
			 (struct v8_class_mark){ .position = scan->position, .name = name });
}

static void open_level(struct v8_class_scan *scan, struct level level)
{
	if (scan->depth + 1 == DEPTH_MOST) {
		scan->place = LOST;
		return;
	}
	scan->levels[++scan->depth] = level;
	scan->expects_value = true;
	mark_level(scan, scan->levels[scan->depth - 1].name);
}

static void close_level(struct v8_class_scan *scan, uint16_t closer)
{
	const struct level *level = &scan->levels[scan->depth];

	if (closer != level->closer) {
		scan->place = LOST;
		return;
	}
	scan->depth--;
	scan->expects_value = closer == '}' || level->is_condition;
	scan->place = level->is_substitution ? IN_TEMPLATE : IN_CODE;
	mark_level(scan, level->name);
}

static void add_sign(struct v8_class_scan *scan, uint16_t sign)
{
	struct level *level = &scan->levels[scan->depth];
	uint32_t name = level->heading ? level->heading_name : 0;

	if (sign == '{' || level->heading != AFTER_EXTENDS)
		level->heading = NO_HEADING;
	/* After ++ and -- comes an operator. */
	scan->expects_value = (sign != '+' && sign != '-') || sign != scan->previous;
	if (sign == '{')
		open_level(scan, (struct level){ .closer = '}', .name = name });
	else if (sign == '[')
		open_level(scan, (struct level){ .closer = ']' });
	else if (sign == '(')
		open_level(scan, (struct level){ .closer = ')',
						 .is_condition = IS_ONE_OF(scan->last_word, "if",
									   "while", "for") });
	else if (sign == '}' || sign == ']' || sign == ')')
		close_level(scan, sign);
	else if (sign == '`')
		scan->place = IN_TEMPLATE;
	else if (sign == '"' || sign == '\'')
		scan->place = IN_STRING, scan->quote = sign;
	if (sign != '=' || scan->sign)
		scan->last_word[0] = '\0';
	scan->sign = sign;
}

static void add_code(struct v8_class_scan *scan, uint16_t character)
{
	enum {
		SURROGATES = 0xd800,
		REPLACEMENT = 0xfffd,
		UTF8_BYTES_MOST = 3
	};

	if (is_in_word(character)) {
		bool is_half = (character & 0xf800) == SURROGATES;

		if (scan->word_length + UTF8_BYTES_MOST < WORD_SIZE)
			scan->word_length = text_put_utf8(scan->word + scan->word_length,
							  is_half ? REPLACEMENT : character) -
					    scan->word;
		return;
	}
	if (scan->word_length)
		end_word(scan);
	if (character == '/')
		scan->place = AFTER_SLASH;
	else if (character == '!' && scan->previous == '#')
		scan->place = IN_LINE_COMMENT;
	else if (!is_space(character))
		add_sign(scan, character);
}

static void end_literal(struct v8_class_scan *scan)
{
	scan->place = IN_CODE;
	scan->expects_value = false;
	scan->sign = 0;
}

static void add_to_literal(struct v8_class_scan *scan, uint16_t character)
{
	enum place place = scan->place;

	if (character == '\\')
		scan->is_escaped = true;
	else if (place == IN_TEMPLATE && character == '{' && scan->previous == '$')
		scan->place = IN_CODE,
		open_level(scan, (struct level){ .closer = '}', .is_substitution = true });
	else if (place != IN_TEMPLATE && character == '\n' && scan->previous != '\r')
		scan->place = LOST;
	else if (place == IN_PATTERN && character == '[')
		scan->place = IN_PATTERN_SET;
	else if (place == IN_PATTERN_SET && character == ']')
		scan->place = IN_PATTERN;
	else if ((place == IN_STRING && character == scan->quote) ||
		 (place == IN_TEMPLATE && character == '`') ||
		 (place == IN_PATTERN && character == '/'))
		end_literal(scan);
}

void v8_class_scan_add(struct v8_class_scan *scan, uint16_t character)
{
	uint16_t previous = character;

	scan->position++;
	if (scan->place == AFTER_SLASH && character != '/' && character != '*') {
		scan->place = scan->expects_value ? IN_PATTERN : IN_CODE;
		add_sign(scan, '/');
	}
	if (scan->is_escaped) {
		scan->is_escaped = false;
		previous = character == '\r' ? character : 0;
	} else if (scan->place == AFTER_SLASH) {
		scan->place = character == '/' ? IN_LINE_COMMENT : IN_BLOCK_COMMENT;
		previous = 0;
	} else if (scan->place == IN_LINE_COMMENT) {
		scan->place = ends_line(character) ? IN_CODE : IN_LINE_COMMENT;
	} else if (scan->place == IN_BLOCK_COMMENT) {
		scan->place =
			character == '/' && scan->previous == '*' ? IN_CODE : IN_BLOCK_COMMENT;
	} else if (scan->place == IN_CODE) {
		add_code(scan, character);
	} else if (scan->place != LOST) {
		add_to_literal(scan, character);
	}
	scan->previous = previous;
}

struct v8_classes v8_class_scan_finish(struct v8_class_scan *scan)
{
	v8_class_scan_add(scan, '\n');

	struct v8_classes classes = scan->classes;

	if (scan->place != IN_CODE || scan->depth) {
		v8_classes_deinit(&classes);
		classes = (struct v8_classes){ 0 };
	}
	free(scan);
	return classes;
}
