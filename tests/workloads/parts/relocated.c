/* Runs a library's code from somewhere other than a mapping of its file.
 * Usage: relocated moved|filled|shared LIBRARY, or relocated archived ARCHIVE OFFSET */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../nap.h"

typedef void entry_point(void (*callee)(long));

#ifdef LIBRARY

static FRAME void inside(void (*callee)(long))
{
	callee(30);
}

FRAME void enter(void (*callee)(long))
{
	inside(callee);
	inside(callee);
}

#else

static const ElfW(Phdr) * code_segment(const ElfW(Ehdr) * header)
{
	const ElfW(Phdr) *segment = (const void *)((const char *)header + header->e_phoff);

	while (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
		segment++;
	return segment;
}

static entry_point *load_and_move(const char *mode, const char *path)
{
	enum {
		ALL = PROT_READ | PROT_WRITE | PROT_EXEC
	};
	entry_point *enter = dlsym(dlopen(path, RTLD_NOW), "enter");
	Dl_info library;

	dladdr(enter, &library);

	const ElfW(Phdr) *code = code_segment(library.dli_fbase);
	char *start = (char *)library.dli_fbase + code->p_vaddr;
	size_t size = code->p_filesz;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, start, size);
	if (strcmp(mode, "moved") == 0) {
		mprotect(copy, size, PROT_READ | PROT_EXEC);
		mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start);
	} else if (strcmp(mode, "filled") == 0) {
		if (mmap(start, size, ALL, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != start)
			abort();
		usleep(200000);
		memcpy(start, copy, size);
	} else {
		int fd = memfd_create("text", 0);

		if (write(fd, copy, size) < 0 || mmap(start, size, PROT_READ | PROT_EXEC,
						      MAP_SHARED | MAP_FIXED, fd, 0) != start)
			abort();
	}
	__builtin___clear_cache(start, start + size);
	return enter;
}

/* The library needs no relocation, and its entry point is `enter`. */
static entry_point *map_member(const char *path, long offset)
{
	int fd = open(path, O_RDONLY);
	const ElfW(Ehdr) *header = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, offset);
	const ElfW(Phdr) *code = code_segment(header);
	char *start = mmap(NULL, code->p_filesz, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd,
			   offset + code->p_offset);

	return (entry_point *)(start + header->e_entry - code->p_vaddr);
}

FRAME int main(int argc, char **argv)
{
	entry_point *enter =
		argc > 3 ? map_member(argv[2], atol(argv[3])) : load_and_move(argv[1], argv[2]);

	puts("ready");
	fflush(stdout);
	getchar();
	enter(nap);
	return 0;
}

#endif
