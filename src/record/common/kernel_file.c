#include "record/common/kernel_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct error *kernel_file_read_line(const char *path, char **line)
{
	FILE *file = fopen(path, "re");
	AUTO_FREE char *text = NULL;
	size_t capacity = 0;

	if (!file)
		return error_os(errno, "cannot read %s", path);

	bool empty = getline(&text, &capacity, file) < 0;
	int errnum = ferror(file) ? errno : 0;

	fclose(file);
	if (errnum)
		return error_os(errnum, "cannot read %s", path);
	*line = empty ? xstrdup("") : xstrndup(text, strcspn(text, "\r\n"));
	return NULL;
}

long kernel_file_number(const char *path, long otherwise)
{
	AUTO_FREE char *line = NULL;
	char *end;

	error_destroy(kernel_file_read_line(path, &line));
	if (!line)
		return otherwise;

	long number = strtol(line, &end, 10);

	return end == line || *end ? otherwise : number;
}
