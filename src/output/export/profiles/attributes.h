/* Keys with values, as OpenTelemetry describes a resource and lists headers. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/vec.h"

#define ATTRIBUTE_SERVICE "service.name"

struct attribute {
	char *key;
	char *text; /* NULL for a number */
	int64_t number;
};

typedef VEC(struct attribute) attribute_list;

void attribute_list_deinit(attribute_list *list);

/* Both replace an earlier value. A text that is NULL or empty changes nothing. */
void attributes_set(attribute_list *list, const char *key, const char *text);
void attributes_set_number(attribute_list *list, const char *key, int64_t number);
/* NULL if there is no such text. */
const char *attributes_get(const attribute_list *list, const char *key);

/* Adds the "KEY=VALUE,KEY=VALUE" of an environment variable, percent-encoded. The usage error
 * repeats none of it, since it may be secret. */
MUST_CHECK struct error *attributes_read_variable(attribute_list *list, const char *variable);
/* Adds those of OTEL_RESOURCE_ATTRIBUTES and OTEL_SERVICE_NAME. */
MUST_CHECK struct error *attributes_read_resource(attribute_list *list);
