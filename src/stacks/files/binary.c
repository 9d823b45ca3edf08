#include "stacks/files/binary.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "stacks/elf/debuginfod.h"
#include "stacks/elf/symbol_table.h"
#include "stacks/helper/io.h"

#define DOWNLOADS_NS (3 * NS_PER_S)
#define MANY_FILES_NS (60 * NS_PER_S)
/* A file system may recover, and a recording may go on for days. */
#define RETRY_STALLED_NS (60 * NS_PER_S)

enum {
	CACHE_SETS = 16384,
	CACHED_SIZE_LIMIT = 2048
};

struct cached_reply {
	uint64_t key;
	uint8_t *data;
	size_t size;
};

struct parser {
	struct parser_options options;
	struct debuginfod *debuginfod;
	struct helper *helper;
	uint64_t generation; /* counts the helpers, from 1 */
	size_t loaded_count; /* in this one */
	bool is_untidy;
	VEC(uint64_t) destroyed; /* serials */
	const struct root *root; /* of the call at hand */
	struct message reply;
	/* Two to a set, the newer first, so that two frames of one stack do not evict each other.
	 */
	struct cached_reply cache[CACHE_SETS][2];
};

struct parser *parser_create(const struct parser_options *options)
{
	struct parser *parser = xcalloc(1, sizeof(*parser));

	parser->options = *options;
	parser->debuginfod = debuginfod_create(options->is_patient ? 0 : DOWNLOADS_NS);
	parser->generation = 1;
	parser->reply.fd = -1;
	return parser;
}

void parser_destroy(struct parser *parser)
{
	helper_destroy(parser->helper);
	debuginfod_destroy(parser->debuginfod);
	for (size_t i = 0; i < CACHE_SETS; i++) {
		free(parser->cache[i][0].data);
		free(parser->cache[i][1].data);
	}
	vec_deinit(&parser->destroyed);
	message_deinit(&parser->reply);
	free(parser);
}

static int find_debug_file(struct parser *parser, uint64_t place, const char *name)
{
	const struct map *offered = parser->options.offered;
	const char *problem = NULL;

	if (place == DEBUG_IN_ROOT)
		return root_find(parser->root, name);
	if (place == DEBUG_IN_SYSTEM && parser->root &&
	    STARTS_WITH_ANY(name, DEBUG_SYSTEM_FOLDER "/") && !strstr(name, ".."))
		return root_find(NULL, name);
	if (place == DEBUG_OFFERED && offered && map_get(offered, hash_string(name)))
		return root_find(NULL, map_get_pointer(offered, hash_string(name)));
	if (place != DEBUG_DOWNLOAD || !parser->debuginfod || !is_build_id(name))
		return -1;

	int fd = debuginfod_fetch(parser->debuginfod, name, &problem);

	notes_give(parser->options.notes, problem);
	return fd;
}

static int answer(void *context, struct bytes question)
{
	struct parser *parser = context;
	uint64_t kind = bytes_number(question, 0, 1);
	AUTO_FREE char *text = bytes_string(question, 1);
	AUTO_CLOSE int fd = find_debug_file(parser, kind, text);

	if (kind == PARSER_NOTE)
		notes_give(parser->options.notes, text);
	return fd < 0 ? -1 : io_open_elf(fd, 0);
}

static enum helper_outcome call_helper(struct parser *parser, struct helper_call *call,
				       struct message *reply)
{
	if (!parser->helper)
		parser->helper = helper_create_sandboxed(parser->options.memory_bytes);
	call->answer = answer;
	call->context = parser;
	call->patience_ns = parser->options.is_patient ? call->limit_ns : 0;
	parser->is_untidy = true;

	enum helper_outcome outcome = helper_call(parser->helper, call, reply);

	parser->root = NULL;
	if (outcome != HELPER_REPLIED) {
		helpers_count_failure();
		helper_destroy(TAKE(parser->helper));
		parser->generation++;
		parser->loaded_count = 0;
	}
	return outcome;
}

bool parser_ask(struct parser *parser, const struct root *root, helper_job *job,
		struct bytes request, struct message *reply)
{
	parser->root = root;
	return call_helper(parser,
			   &(struct helper_call){ .job = job,
						  .request = request,
						  .fd = -1,
						  .limit_ns = MANY_FILES_NS },
			   reply) == HELPER_REPLIED;
}

void parser_tidy_up(struct parser *parser)
{
	struct bytes serials = { (void *)parser->destroyed.items,
				 parser->destroyed.count * sizeof(uint64_t) };

	if (parser->helper && (parser->is_untidy || serials.size))
		parser_ask(parser, NULL, parser_tidy, serials, &parser->reply);
	parser->destroyed.count = 0;
	parser->is_untidy = false;
}

static void use_less(struct binary *binary, enum binary_use use, enum helper_outcome outcome)
{
	static const char *const causes[] = { [HELPER_ENDED] =
						      "crashed, was killed or ran out of memory",
					      [HELPER_STALLED] =
						      "stalled, most likely on its file system",
					      [HELPER_TOO_SLOW] = "took too long" };
	static const char *const losses[] = { [BINARY_USE_SYMBOLS] = "its debug info is left out",
					      [BINARY_USE_UNWIND_TABLES] =
						      "its frames have no names",
					      [BINARY_USE_NOTHING] = "stacks end at its frames" };

	binary->use = use;
	binary->debt_ns = 0;
	binary->stalled_ns = outcome == HELPER_STALLED ? clock_ns(CLOCK_MONOTONIC) : 0;

	AUTO_FREE char *text = xasprintf("The helper that read %s %s, so %s", binary->path,
					 causes[outcome], losses[binary->use]);

	notes_give(binary->parser->options.notes, text);
}

/* Many slow calls hold the recorder up as one very slow call does, so a file's time adds up. It is
 * forgiven at half the pace of the clock. */
static bool call_for(struct binary *binary, helper_job *job, const struct message *request, int fd)
{
	struct parser *parser = binary->parser;
	/* Then a death may be the work of others, or have come before the call. */
	bool had_others = parser->loaded_count > (binary->loaded_in == parser->generation);

	binary->debt_ns -= MIN(binary->debt_ns, (clock_ns(CLOCK_MONOTONIC) - binary->asked_ns) / 2);

	struct helper_call call = { .job = job,
				    .request = message_bytes(request),
				    .fd = fd,
				    .limit_ns = parser->options.file_ns,
				    .spent_ns = binary->debt_ns };
	enum helper_outcome outcome = call_helper(parser, &call, &parser->reply);

	binary->debt_ns = call.spent_ns;
	binary->asked_ns = clock_ns(CLOCK_MONOTONIC);
	if (outcome != HELPER_REPLIED && (outcome != HELPER_ENDED || !had_others))
		use_less(binary, binary->use + 1, outcome);
	return outcome == HELPER_REPLIED;
}

/* False if the file is not the one that was loaded before, or is none. */
static bool take_facts(struct binary *binary, struct bytes reply)
{
	struct load_reply facts;

	if (!BYTES_TAKE(&reply, facts))
		return false;

	const char *build_id = bytes_take_string(&reply);

	if (binary->is_elf)
		return strcmp(build_id, binary->build_id) == 0 &&
		       memcmp(&facts.header, &binary->header, sizeof(facts.header)) == 0;
	binary->is_elf = true;
	binary->header = facts.header;
	if (facts.is_go)
		binary->runtime = RUNTIME_GO;
	if (is_build_id(build_id))
		memcpy(binary->build_id, build_id, strlen(build_id) + 1);
	for (GElf_Phdr segment;
	     binary->segments.count < SEGMENT_LIMIT && BYTES_TAKE(&reply, segment);)
		vec_push(&binary->segments, segment);
	return true;
}

static void try_loading(struct binary *binary)
{
	struct parser *parser = binary->parser;
	struct load_request load = { .serial = binary->serial,
				     .inflated_size_limit = parser->options.inflated_bytes,
				     .skips_debug_info = binary->use > BINARY_USE_ALL,
				     .file_start = binary->file_start };
	AUTO_CLOSE int fd = binary->fd < 0 ? -1 : io_open_elf(binary->fd, binary->file_start);
	AUTO_MESSAGE(request);

	if (binary->fd >= 0 && fd < 0) {
		binary->is_other = errno == ENOEXEC;
		if (errno == ETIMEDOUT)
			use_less(binary, BINARY_USE_NOTHING, HELPER_STALLED);
		else
			binary->use = BINARY_USE_NOTHING;
		return;
	}
	MESSAGE_ADD(&request, load);
	message_add_string(&request, binary->path);
	message_add_string(&request, binary->build_id);
	if (!call_for(binary, parser_load, &request, fd))
		return;
	binary->loaded_in = parser->generation;
	parser->loaded_count++;
	if (!take_facts(binary, message_bytes(&parser->reply)))
		binary->use = BINARY_USE_NOTHING;
}

bool binary_may_have_recovered(const struct binary *binary)
{
	return binary->stalled_ns &&
	       clock_ns(CLOCK_MONOTONIC) - binary->stalled_ns > RETRY_STALLED_NS;
}

bool binary_load(struct binary *binary)
{
	/* Without its segments, its mappings were not placed; the registry starts afresh then. */
	if (binary->is_elf && binary_may_have_recovered(binary)) {
		binary->use = BINARY_USE_ALL;
		binary->stalled_ns = binary->loaded_in = 0;
	}
	while (binary->use != BINARY_USE_NOTHING && binary->loaded_in != binary->parser->generation)
		try_loading(binary);
	return binary->use != BINARY_USE_NOTHING;
}

bool binaries_load(const binary_vec *binaries)
{
	for (size_t i = 0; i < binaries->count;) {
		uint64_t generation = binaries->items[i]->parser->generation;

		if (!binary_load(binaries->items[i]))
			return false;
		/* A new helper has none of the earlier ones. */
		i = binaries->items[i]->loaded_in == generation ? i + 1 : 0;
	}
	return true;
}

static struct binary *create(struct parser *parser, const char *path, int path_fd,
			     const char *build_id, uint64_t file_start)
{
	static uint64_t last_serial;
	struct binary *binary = xcalloc(1, sizeof(*binary));
	struct rlimit limit;

	*binary = (struct binary){
		.serial = ++last_serial, .path = xstrdup(path), .fd = path_fd, .parser = parser
	};
	binary->file_start = file_start;
	binary->name = basename(binary->path);
	binary->runtime = runtime_of_module(binary->name);
	if (is_build_id(build_id))
		memcpy(binary->build_id, build_id, strlen(build_id) + 1);
	io_status(path_fd, "", &binary->status);
	binary_load(binary);
	/* The recording needs descriptors too. A new parser then has to search by build id. */
	if (!getrlimit(RLIMIT_NOFILE, &limit) && path_fd >= 0 &&
	    (rlim_t)path_fd > limit.rlim_cur / 2)
		close(TAKE_FD(binary->fd));
	return binary;
}

struct binary *binary_create(struct parser *parser, const char *path, int path_fd,
			     const char *build_id)
{
	return create(parser, path, path_fd, build_id, 0);
}

struct binary *binary_create_member(struct parser *parser, const char *path, int path_fd,
				    uint64_t file_start)
{
	return create(parser, path, path_fd, "", file_start);
}

void binary_destroy(struct binary *binary)
{
	vec_push(&binary->parser->destroyed, binary->serial);
	close_pointee(&binary->fd);
	vec_deinit(&binary->segments);
	free(binary->path);
	free(binary);
}

struct bytes binary_ask(struct binary *binary, const struct root *root, module_job *job,
			struct bytes request)
{
	struct parser *parser = binary->parser;
	uint64_t head[] = { binary->serial, helper_function_number(job) };
	uint64_t key = hash_bytes(hash_bytes(binary->use, head, sizeof(head)), request.data,
				  request.size) |
		       1;
	struct cached_reply *set = parser->cache[key / 2 % CACHE_SETS];

	for (size_t i = 0; i < 2; i++)
		if (set[i].key == key)
			return (struct bytes){ set[i].data, set[i].size };

	AUTO_MESSAGE(message);

	MESSAGE_ADD(&message, head);
	message_add(&message, request.data, request.size);
	/* After a failure, once more: in a new helper, and perhaps without the debug info. */
	for (bool is_first = true;; is_first = false) {
		if ((!is_first && binary->use > BINARY_USE_SYMBOLS) || !binary_load(binary))
			return (struct bytes){ 0 };
		parser->root = root;
		if (call_for(binary, parser_run, &message, -1))
			break;
	}

	struct bytes reply = message_bytes(&parser->reply);

	if (reply.size <= CACHED_SIZE_LIMIT) {
		free(set[1].data);
		set[1] = set[0];
		set[0] = (struct cached_reply){ .key = key,
						.data = memcpy(xcalloc(1, reply.size + 1),
							       reply.data, reply.size),
						.size = reply.size };
	}
	return reply;
}

static void bytes_job(struct module_file *module, struct bytes request, struct message *reply)
{
	struct bytes found = elf_file_bytes_at(module->file, bytes_number(request, 0, 8));

	message_add(reply, found.data, MIN(found.size, bytes_number(request, 8, 8)));
}

struct bytes binary_bytes(struct binary *binary, uint64_t address, size_t size)
{
	uint64_t request[] = { address, size };

	return bytes_slice(binary_ask(binary, NULL, bytes_job, BYTES_OF(request)), 0, size);
}

static void symbol_job(struct module_file *module, struct bytes request, struct message *reply)
{
	const char *name = bytes_take_string(&request);
	struct symbol symbol;

	if (symbol_table_find_name(module_variables(module), name, &symbol) ||
	    symbol_table_find_name(module_functions(module), name, &symbol)) {
		MESSAGE_ADD(reply, symbol.address);
		MESSAGE_ADD(reply, symbol.size);
		free(symbol.name);
	}
}

static void section_job(struct module_file *module, struct bytes request, struct message *reply)
{
	GElf_Shdr header;

	if (elf_file_section(module->file, bytes_take_string(&request), &header)) {
		MESSAGE_ADD(reply, header.sh_addr);
		MESSAGE_ADD(reply, header.sh_size);
	}
}

static struct binary_extent ask_extent(struct binary *binary, const struct root *root,
				       module_job *job, const char *name)
{
	struct bytes reply = binary_ask(binary, root, job,
					(struct bytes){ (const void *)name, strlen(name) + 1 });

	return (struct binary_extent){ bytes_number(reply, 0, 8), bytes_number(reply, 8, 8) };
}

struct binary_extent binary_symbol(struct binary *binary, const struct root *root, const char *name)
{
	return ask_extent(binary, root, symbol_job, name);
}

struct binary_extent binary_section(struct binary *binary, const char *name)
{
	return ask_extent(binary, NULL, section_job, name);
}
