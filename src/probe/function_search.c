#include "probe/function_search.h"

#include <ctype.h>

#include "base/text.h"
#include "probe/probe_safety.h"
#include "stacks/elf/symbol_table.h"
#include "stacks/helper/parser.h"
#include "stacks/symbols/demangle.h"

enum {
	SUGGESTION_COUNT = 5
};

struct candidate {
	struct module_file *module;
	uint64_t serial;
};

struct request {
	const char *function;
	struct program_code code;
	VEC(struct candidate) candidates;
	VEC(struct found_function) found;
	struct error *refusal; /* the first */
	bool is_split;
};

struct suggestion {
	char *name;
	size_t distance;
};

static bool equal_but_for_spaces(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, " ");
		b += strspn(b, " ");
		if (*a != *b || !*a)
			return *a == *b;
	}
}

/* The leading identifier of the last part: a mangled name holds it as it is. */
static char *telling_word(const char *function)
{
	const char *word = function + strspn(function, " ");
	const char *end = word + strcspn(word, "(<");
	size_t length = 0;

	for (const char *at = word; at < end; at++)
		if (*at == ':')
			word = at + 1;
	while (isalnum((unsigned char)word[length]) || word[length] == '_')
		length++;
	return xstrndup(word, strncmp(word, "operator", strlen("operator")) ? length : 0);
}

static bool is_named(const char *symbol, const char *function)
{
	AUTO_FREE char *name = strchr(function, '(') ? demangle_fully(symbol) : NULL;
	AUTO_FREE char *short_name = demangle(symbol);

	return equal_but_for_spaces(short_name, function) ||
	       (name && equal_but_for_spaces(name, function));
}

static struct error *add_site(struct request *request, const struct candidate *candidate,
			      const struct symbol *symbol)
{
	struct module_file *module = candidate->module;
	const GElf_Phdr *segment = elf_file_segment_at(module->file, symbol->address);

	if (!segment || !(segment->p_flags & PF_X))
		return NULL;
	TRY(probe_check_entry(module, symbol));

	struct found_function site = { .serial = candidate->serial,
				       .file_offset = symbol->address - segment->p_vaddr +
						      segment->p_offset,
				       .exits = function_exits_find(module, symbol) };

	TRY(probe_check_exits(&request->code, module, symbol, &site.exits));
	vec_push(&request->found, site);
	return NULL;
}

/* By its full name, since other overloads may be accepted. */
static void keep_refusal(struct request *request, const struct candidate *candidate,
			 const char *symbol, struct error *refusal)
{
	AUTO_FREE char *name = demangle_fully(symbol);

	if (request->refusal)
		error_destroy(refusal);
	else
		request->refusal =
			error_wrap(refusal, "cannot probe %s in %s", name, candidate->module->name);
}

static void add_sites_of(struct request *request, const struct candidate *candidate, bool outdated)
{
	const struct symbol_table *symbols = module_functions(candidate->module);
	AUTO_FREE char *word = telling_word(request->function);
	uint64_t last_address = 0;

	for (size_t i = 0; i < symbol_table_count(symbols); i++) {
		struct symbol symbol = symbol_table_get(symbols, i);
		AUTO_FREE char *name = symbol.name;

		bool is_exact = strcmp(name, request->function) == 0;

		if (symbol.outdated != outdated || symbol.address == last_address ||
		    !strstr(name, word) || !(is_exact || is_named(name, request->function)))
			continue;
		/* Pieces split off a function are entered by a jump, or from within its call. */
		if (!is_exact && symbol_is_piece(name)) {
			request->is_split |= strstr(name, ".part.") != NULL;
			continue;
		}
		last_address = symbol.address;

		struct error *refusal = add_site(request, candidate, &symbol);

		if (refusal)
			keep_refusal(request, candidate, name, refusal);
	}
}

/* A name that merely lacks its namespace, or an ending, counts as very near. */
static size_t distance_between(const char *name, const char *function)
{
	size_t length = strlen(name), wanted = strlen(function);
	const char *last_part = strrchr(name, ':');

	if (last_part && strcasecmp(last_part + 1, function) == 0)
		return 0;
	if (wanted > 3 && strcasestr(name, function))
		return 2;
	if (last_part && !strchr(function, ':'))
		length = strlen(name = last_part + 1);
	return length > 2 * wanted || wanted > 2 * length ? SIZE_MAX
							  : text_distance(name, function);
}

/* Takes the name over. The list is in order, and has room for one more. */
static void consider(struct suggestion *best, char *name, const char *function)
{
	struct suggestion added = { name, distance_between(name, function) };
	size_t at = SUGGESTION_COUNT;

	for (size_t i = 0; i < SUGGESTION_COUNT; i++)
		if (best[i].name && strcmp(best[i].name, name) == 0)
			added.distance = SIZE_MAX;
	if (added.distance <= strlen(function) / 2 + 1)
		for (; at && (!best[at - 1].name || best[at - 1].distance > added.distance); at--)
			best[at] = best[at - 1];
	best[at] = added;
	free(TAKE(best[SUGGESTION_COUNT].name));
}

static char *nearest_names(const struct request *request)
{
	struct suggestion best[SUGGESTION_COUNT + 1] = { 0 };
	char *text = NULL;

	vec_for_each(candidate, &request->candidates) {
		const struct symbol_table *symbols = module_functions(candidate->module);

		for (size_t i = 0; i < symbol_table_count(symbols); i++) {
			AUTO_FREE char *symbol = symbol_table_get(symbols, i).name;

			consider(best, demangle(symbol), request->function);
		}
	}
	for (size_t i = 0; i < SUGGESTION_COUNT && best[i].name; i++) {
		AUTO_FREE char *earlier = text;
		AUTO_FREE char *name = best[i].name;

		text = earlier ? xasprintf("%s, %s", earlier, name) : xstrdup(name);
	}
	return text;
}

static struct error *explain_absence(const struct request *request)
{
	vec_for_each(candidate, &request->candidates)
		if (candidate->module->runtime == RUNTIME_GO)
			return error_wrap(probe_refuse_go(candidate->module), "cannot probe %s",
					  request->function);
	if (request->is_split)
		return error_new("cannot probe %s: the compiler has inlined its start into all its "
				 "callers. Probe one of them",
				 request->function);

	AUTO_FREE char *nearest = nearest_names(request);

	if (nearest)
		return error_new("cannot probe %s: no such function. The nearest names are %s",
				 request->function, nearest);
	return error_new(
		"cannot probe %s: no such function, and no name is near. It may be inlined, "
		"or need the program's debug symbols",
		request->function);
}

static void find_sites(struct request *request)
{
	vec_for_each(candidate, &request->candidates) {
		size_t count = request->found.count;
		const struct error *refusal = request->refusal;

		/* An outdated version tends to call the present one, and would count twice. */
		add_sites_of(request, candidate, false);
		if (request->found.count == count && request->refusal == refusal)
			add_sites_of(request, candidate, true);
	}
}

void function_search(struct bytes wanted, int fd, struct message *reply)
{
	struct request request = { .function = bytes_take_string(&wanted) };

	(void)fd;
	for (uint64_t serial; BYTES_TAKE(&wanted, serial);) {
		struct module_file *module = parser_module(serial);

		if (module) {
			vec_push(&request.candidates, (struct candidate){ module, serial });
			vec_push(&request.code.modules, module);
		}
	}
	find_sites(&request);

	uint8_t is_defined = request.found.count || request.refusal;
	struct error *problem = is_defined ? request.refusal : explain_absence(&request);

	if (!problem && request.is_split)
		problem = error_new("the compiler has inlined its start into callers");
	MESSAGE_ADD(reply, is_defined);
	message_add_string(reply, problem ? problem->message : "");
	message_add(reply, request.found.items, request.found.count * sizeof(*request.found.items));
	error_destroy(problem);
	vec_deinit(&request.found);
	vec_deinit(&request.code.modules);
	vec_deinit(&request.candidates);
}
