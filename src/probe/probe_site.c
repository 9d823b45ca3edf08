#include "probe/probe_site.h"

#include <fcntl.h>
#include <unistd.h>

#include "probe/function_search.h"
#include "probe/libraries.h"
#include "stacks/process/space_private.h"

void probe_sites_deinit(struct probe_sites *sites)
{
	vec_for_each(site, &sites->list)
		close(site->fd);
	vec_deinit(&sites->list);
	free(sites->omission);
}

static bool is_code(const struct binary *binary, uint64_t file_offset)
{
	vec_for_each(segment, &binary->segments)
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    file_offset - segment->p_offset < segment->p_filesz)
			return true;
	return false;
}

/* The parser may say anything, but gets probes only into code that it was asked about. */
static struct error *take_site(struct bytes *reply, const binary_vec *binaries,
			       struct probe_sites *sites)
{
	const struct binary *binary = NULL;
	struct found_function found = { 0 };
	bool is_sound = bytes_number(*reply, offsetof(struct found_function, exits.loops_to_entry),
				     1) <= 1 &&
			BYTES_TAKE(reply, found) && found.exits.count <= FUNCTION_EXITS_MOST;

	vec_for_each(asked, binaries)
		if (is_sound && (*asked)->serial == found.serial &&
		    is_code(*asked, found.file_offset))
			binary = *asked;
	for (size_t i = 0; binary && i < found.exits.count; i++)
		if (!is_code(binary, found.exits.items[i].file_offset))
			binary = NULL;
	if (!binary)
		return error_new("the search for it gave a place outside the program's code");

	int fd = fcntl(binary->fd, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return error_new("%s cannot be opened", binary->path);
	vec_push(&sites->list, (struct probe_site){ .fd = fd,
						    .file_offset = found.file_offset,
						    .exits = found.exits });
	return NULL;
}

static struct error *find_sites(struct parser *parser, const struct root *root,
				const binary_vec *binaries, const char *function,
				struct probe_sites *sites)
{
	AUTO_MESSAGE(request);
	AUTO_MESSAGE(message);

	message_add_string(&request, function);
	vec_for_each(binary, binaries)
		MESSAGE_ADD(&request, (*binary)->serial);
	/* Without one of them, a probe that would break the program could be taken for safe. */
	if (!binaries_load(binaries) ||
	    !parser_ask(parser, root, function_search, message_bytes(&request), &message))
		return error_new(
			"cannot probe %s: the helper that read the program's files crashed, "
			"stalled or took over a minute",
			function);

	struct bytes reply = bytes_from(message_bytes(&message), 1);
	const char *problem = bytes_take_string(&reply);

	sites->is_defined = bytes_number(message_bytes(&message), 0, 1);
	while (reply.size)
		TRY(error_wrap(take_site(&reply, binaries, sites), "cannot probe %s", function));
	if (!sites->list.count)
		return error_new("%s", problem);
	sites->omission = *problem ? xstrdup(problem) : NULL;
	return NULL;
}

struct error *probe_sites_in_space(struct space *space, const char *function,
				   struct probe_sites *sites)
{
	binary_vec binaries = { 0 };

	for (size_t i = 0; space->layout && i < space->layout->regions.count; i++) {
		struct binary *binary = space->layout->regions.items[i].module;
		bool is_new = binary && binary->is_elf && *binary->path == '/';

		vec_for_each(known, &binaries)
			is_new = is_new && *known != binary;
		if (is_new)
			vec_push(&binaries, binary);
	}

	struct error *error = find_sites(space->spaces->registry.parser, space->proc.root,
					 &binaries, function, sites);

	vec_deinit(&binaries);
	return error;
}

struct error *probe_sites_in_program(const char *path, const char *function,
				     struct probe_sites *sites)
{
	struct notes unheard = { 0 };
	struct registry own;
	struct error *error;

	registry_init(&own, &unheard);
	libraries_of_program(own.parser, path, &own.binaries);
	if (own.binaries.count)
		error = find_sites(own.parser, NULL, &own.binaries, function, sites);
	else
		error = error_new(
			"cannot probe %s: %s is not a program for this machine. For a script, "
			"run its interpreter, or attach with -p",
			function, path);
	registry_deinit(&own);
	return error;
}
