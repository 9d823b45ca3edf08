/* A file of code as the recorder knows it. Its contents are read only in a sandboxed helper, the
 * parser, as a struct module_file. To add a kind of request, write a module_job and pass it to
 * binary_ask(), as binary_bytes() does. */
#pragma once

#include "base/notes.h"
#include "runtime/runtime.h"
#include "stacks/files/root.h"
#include "stacks/helper/parser.h"

struct parser;

struct parser_options {
	uint64_t memory_bytes, inflated_bytes; /* in all; for one file's compressed DWARF */
	uint64_t file_ns;                      /* that one file may take in a stretch */
	bool is_patient; /* no recording waits for it, so nor need downloads and disks hurry */
	const struct map *offered; /* hash_string() of a build id -> path; or NULL */
	struct notes *notes;
};

struct parser *parser_create(const struct parser_options *options);
/* After its binaries. */
void parser_destroy(struct parser *parser);
/* Frees what destroyed binaries held there, and the pages read lately. */
void parser_tidy_up(struct parser *parser);

/* Each time that a file brings the parser down, it is asked for less. */
enum binary_use {
	BINARY_USE_ALL,
	BINARY_USE_SYMBOLS,
	BINARY_USE_UNWIND_TABLES,
	BINARY_USE_NOTHING
};

struct binary {
	uint64_t serial; /* never reused */
	char *path;
	const char *name; /* its last part */
	int fd;           /* O_PATH, or -1 */
	struct stat status;
	uint64_t file_start; /* of a member, in its archive */
	enum runtime runtime;
	bool is_elf;   /* the rest of this group is empty unless it could be read as such */
	bool is_other; /* it could be read, and is no ELF file */
	char build_id[BUILD_ID_TEXT_SIZE];
	GElf_Ehdr header;
	segment_vec segments;
	enum binary_use use;

	/* For the registry. */
	size_t users;
	uint64_t key, idle_since_ns;

	struct parser *parser;
	uint64_t loaded_in; /* which of the parser's processes has it */
	uint64_t debt_ns, asked_ns, stalled_ns;
};

typedef VEC(struct binary *) binary_vec;

/* Takes the descriptor over. Without one, a build id has the parser search for the file. */
struct binary *binary_create(struct parser *parser, const char *path, int path_fd,
			     const char *build_id);
struct binary *binary_create_member(struct parser *parser, const char *path, int path_fd,
				    uint64_t file_start);
void binary_destroy(struct binary *binary);
/* Whether it stalled, and so long ago that its file system is worth another try. */
bool binary_may_have_recovered(const struct binary *binary);
/* Makes sure that parser_module() will find it. */
bool binary_load(struct binary *binary);
bool binaries_load(const binary_vec *binaries);

/* The job's reply, which is empty if there is none, and lasts until the next call on the parser.
 * It may hold anything: check all of it. It is remembered, so the job must depend only on the
 * request, whose padding counts. `root` is where the binary's user would look for debug files. */
struct bytes binary_ask(struct binary *binary, const struct root *root, module_job *job,
			struct bytes request);
/* For a job over many files, which is no one file's fault, and may take a minute. */
bool parser_ask(struct parser *parser, const struct root *root, helper_job *job,
		struct bytes request, struct message *reply);

/* Addresses here are the file's own, as it was linked. */

/* Fewer than `size` where their segment's contents end. They last as binary_ask()'s reply does. */
struct bytes binary_bytes(struct binary *binary, uint64_t address, size_t size);

/* Zeros if there is no such thing. */
struct binary_extent {
	uint64_t address, size;
};

/* A variable or a function, by its name in the file. */
struct binary_extent binary_symbol(struct binary *binary, const struct root *root,
				   const char *name);
struct binary_extent binary_section(struct binary *binary, const char *name);
