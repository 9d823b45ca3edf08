/* A perf event's attributes, in the words of `perf evlist -v`. */
#pragma once

#include <stdio.h>

#include "store/record.h"

/* "type: 1, size: 128, ...", without an end of line. Apart from the type and the config, what is 0
 * is left out. */
void event_attr_print(FILE *out, const struct record_event *event);
