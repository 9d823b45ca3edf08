#include "record/perf/event_syntax.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

enum {
	TEXT_MAX = 1024
};

struct parser {
	const char *text, *next;
	struct event_group *group;
};

static char peek(struct parser *parser)
{
	parser->next = text_skip_spaces(parser->next);
	return *parser->next;
}

static bool take(struct parser *parser, char wanted)
{
	if (peek(parser) != wanted)
		return false;
	parser->next++;
	return true;
}

/* Up to the next space or punctuation; may be empty. The caller frees it. */
static char *take_word(struct parser *parser)
{
	peek(parser);

	const char *start = parser->next;

	parser->next += strcspn(start, "{},: \t\n\v\f\r");
	return xstrndup(start, parser->next - start);
}

static struct error *expected(struct parser *parser, const char *what)
{
	AUTO_FREE char *where =
		peek(parser) ? xasprintf("before '%s'", parser->next) : xstrdup("at the end");

	return error_usage("malformed event or group '%s': expected %s %s; write it like "
			   "'{cycles,instructions}'",
			   parser->text, what, where);
}

static struct error *parse_modifiers(struct parser *parser, struct event_modifiers *modifiers)
{
	AUTO_FREE char *word = take_word(parser);
	size_t precise = 0;

	if (!word[0])
		return expected(parser, "a modifier (u, k or p)");
	/* S asks perf to read the group at each sample, which is always done here. */
	if (word[strspn(word, "ukpsUKPS")])
		return error_usage("unknown modifier ':%s' in '%s'; use u (user code), k (kernel "
				   "code), p, pp, ppp or P (precise)",
				   word, parser->text);
	for (const char *letter = word; *letter; letter++)
		precise += *letter == 'p' || *letter == 'P';
	if (precise > PRECISE_MAX)
		return error_usage("too many p in '%s'; the most precise is :ppp", parser->text);
	modifiers->user |= strpbrk(word, "uU") != NULL;
	modifiers->kernel |= strpbrk(word, "kK") != NULL;
	if (precise) {
		modifiers->most_precise = precise == 1 && strchr(word, 'P');
		modifiers->precise = modifiers->most_precise ? 0 : precise;
	}
	return NULL;
}

/* Says why, for the kinds of event that perf has and we do not. */
static struct error *refuse_other_kinds(struct parser *parser, const char *name)
{
	if (strchr(name, '/'))
		return error_usage("'%s': PMU/TERMS/ events are not supported; give the event's "
				   "name, such as cycles, or its raw code, such as r1a8",
				   parser->text);
	if (peek(parser) != ':')
		return NULL;

	size_t length = strcspn(parser->next, "{},");

	if (memchr(parser->next, '_', length))
		return error_usage("unknown event '%s%.*s': tracepoints are not supported; use a "
				   "hardware, cache or software event, such as cycles or cpu-clock",
				   name, (int)length, parser->next);
	return NULL;
}

static struct error *parse_event(struct parser *parser)
{
	AUTO_FREE char *name = take_word(parser);
	struct event_group *group = parser->group;
	struct event_spec spec = { 0 };

	if (!name[0])
		return expected(parser, "an event");
	TRY(refuse_other_kinds(parser, name));
	TRY(event_lookup(name, &spec.event));
	while (take(parser, ':'))
		TRY(parse_modifiers(parser, &spec.modifiers));
	if (group->count == COUNTERS_MAX)
		return error_usage("too many events: a group holds at most %d", COUNTERS_MAX);
	group->events[group->count++] = spec;
	return NULL;
}

/* From after the opening brace. */
static struct error *parse_braces(struct parser *parser)
{
	struct event_group *group = parser->group;
	size_t first = group->count;

	do
		TRY(parse_event(parser));
	while (take(parser, ','));
	if (!take(parser, '}'))
		return expected(parser, "',' or '}'");
	while (take(parser, ':')) {
		const char *modifiers = parser->next;

		for (size_t i = first; i < group->count; i++) {
			parser->next = modifiers;
			TRY(parse_modifiers(parser, &group->events[i].modifiers));
		}
	}
	return NULL;
}

static void write_label(struct event_spec *spec)
{
	const struct event_modifiers *modifiers = &spec->modifiers;
	AUTO_FREE char *letters =
		xasprintf("%s%s%s%.*s", modifiers->user ? "u" : "", modifiers->kernel ? "k" : "",
			  modifiers->most_precise ? "P" : "", modifiers->precise, "ppp");
	AUTO_FREE char *label = xasprintf("%s%s%s", spec->event.name, *letters ? ":" : "", letters);

	snprintf(spec->label, sizeof(spec->label), "%s", label);
}

/* Counters are known by their labels, so those must differ. */
static struct error *label_events(struct event_group *group)
{
	for (size_t i = 0; i < group->count; i++) {
		write_label(&group->events[i]);
		for (size_t j = 0; j < i; j++)
			if (!strcmp(group->events[i].label, group->events[j].label))
				return error_usage("the event %s is given twice",
						   group->events[i].label);
	}
	return NULL;
}

struct error *event_group_parse(struct event_group *group, const char *text)
{
	struct parser parser = { .text = text, .next = text, .group = group };

	if (strlen(text) > TEXT_MAX)
		return error_usage("an event or group may be %d characters long at most", TEXT_MAX);
	do {
		TRY(take(&parser, '{') ? parse_braces(&parser) : parse_event(&parser));
		group->part_count++;
	} while (take(&parser, ','));
	if (peek(&parser))
		return expected(&parser, "',' or nothing");
	return label_events(group);
}
