#include "probe/probe_site.h"

#include <ctype.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/text.h"
#include "probe/libraries.h"
#include "probe/probe_safety.h"
#include "stacks/elf/symbol_table.h"
#include "stacks/process/space_private.h"
#include "stacks/symbols/demangle.h"

enum {
	SUGGESTION_COUNT = 5
};

struct candidate {
	struct module_file *module;
	const struct region *region; /* NULL for a program that has not started */
};

struct request {
	const char *function;
	struct space *space; /* NULL likewise */
	struct program_code code;
	VEC(struct candidate) candidates;
	struct probe_sites *sites;
	struct error *refusal; /* the first */
	bool is_split;
};

struct suggestion {
	char *name;
	size_t distance;
};

void probe_sites_deinit(struct probe_sites *sites)
{
	vec_for_each(site, &sites->list)
		close(site->fd);
	vec_deinit(&sites->list);
	free(sites->omission);
}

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

static int open_candidate(const struct request *request, const struct candidate *candidate)
{
	const struct region *region = candidate->region;
	const struct stat *status = &candidate->module->file->status;
	struct space *space = request->space;

	if (!space)
		return root_open(NULL, candidate->module->path);

	/* A probe belongs to an inode, so an equal file will not do. */
	struct mapping mapping = { .start = region->start,
				   .size = region->end - region->start,
				   .path = candidate->module->path,
				   .device_major = major(status->st_dev),
				   .device_minor = minor(status->st_dev),
				   .inode = status->st_ino };

	return registry_open_mapped(&space->spaces->registry,
				    &(struct mapper){ space->proc_id, &space->root }, &mapping);
}

static struct error *add_site(struct request *request, const struct candidate *candidate,
			      const struct symbol *symbol)
{
	struct module_file *module = candidate->module;
	const GElf_Phdr *segment = elf_file_segment_at(module->file, symbol->address);

	if (!segment || !(segment->p_flags & PF_X))
		return NULL;
	TRY(probe_check_entry(module, symbol));

	struct probe_site site = {
		.file_offset = symbol->address - segment->p_vaddr + segment->p_offset,
		.exits = function_exits_find(module, request->code.root, symbol)
	};

	TRY(probe_check_exits(&request->code, module, symbol, &site.exits));
	site.fd = open_candidate(request, candidate);
	if (site.fd < 0)
		return error_new("%s cannot be opened", module->path);
	vec_push(&request->sites->list, site);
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
	const struct symbol_table *symbols =
		module_functions(candidate->module, request->code.root);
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
		const struct symbol_table *symbols =
			module_functions(candidate->module, request->code.root);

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

static struct error *find_sites(struct request *request)
{
	struct probe_sites *sites = request->sites;

	vec_for_each(candidate, &request->candidates)
		vec_push(&request->code.modules, candidate->module);
	vec_for_each(candidate, &request->candidates) {
		size_t count = sites->list.count;
		const struct error *refusal = request->refusal;

		/* An outdated version tends to call the present one, and would count twice. */
		add_sites_of(request, candidate, false);
		if (sites->list.count == count && request->refusal == refusal)
			add_sites_of(request, candidate, true);
	}
	vec_deinit(&request->code.modules);
	sites->is_defined = sites->list.count || request->refusal;
	if (!sites->list.count)
		return request->refusal ?: explain_absence(request);
	if (request->refusal)
		sites->omission = xstrdup(request->refusal->message);
	else if (request->is_split)
		sites->omission = xstrdup("the compiler has inlined its start into callers");
	error_destroy(request->refusal);
	return NULL;
}

static void add_candidate(struct request *request, const struct region *region)
{
	struct module_file *module = region->module;

	if (!module || *module->path != '/' || !module_readable(module))
		return;
	vec_for_each(known, &request->candidates)
		if (known->module == module)
			return;
	vec_push(&request->candidates, (struct candidate){ module, region });
}

struct error *probe_sites_in_space(struct space *space, const char *function,
				   struct probe_sites *sites)
{
	struct request request = { .function = function,
				   .space = space,
				   .code.root = root_share(space->root),
				   .sites = sites };

	if (space->layout)
		vec_for_each(region, &space->layout->regions)
			add_candidate(&request, region);

	struct error *error = find_sites(&request);

	root_release(&space->spaces->registry.roots, request.code.root);
	vec_deinit(&request.candidates);
	return error;
}

struct error *probe_sites_in_program(const char *path, const char *function,
				     struct probe_sites *sites)
{
	const struct debug_search search = { 0 };
	struct request request = { .function = function, .sites = sites };
	CLEANUP(path_vec_deinit) path_vec paths = { 0 };

	libraries_of_program(path, &paths);
	if (!paths.count)
		return error_new(
			"cannot probe %s: %s is not a program for this machine. For a script, "
			"run its interpreter, or attach with -p",
			function, path);
	vec_for_each(library, &paths) {
		AUTO_CLOSE int fd = root_open(NULL, *library);
		struct elf_file *file = elf_file_open(fd);

		if (file)
			vec_add(&request.candidates)->module =
				module_create(*library, "", file, &search);
	}

	struct error *error = find_sites(&request);

	vec_for_each(candidate, &request.candidates)
		module_destroy(candidate->module);
	vec_deinit(&request.candidates);
	return error;
}
