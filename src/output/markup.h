/* Text inside XML and HTML, in an element or a quoted attribute. */
#pragma once

#include <stdio.h>

/* For text that is known to be printable, line breaks aside. */
void markup_put_printable(FILE *out, const char *text);
/* For anything else, such as names from the profiled program. */
void markup_put(FILE *out, const char *text);
