#include "output/export/profiles/attributes.h"

#include <ctype.h>

#include "base/text.h"

void attribute_list_deinit(attribute_list *list)
{
	vec_for_each(attribute, list) {
		free(attribute->key);
		free(attribute->text);
	}
	vec_deinit(list);
}

static struct attribute *find(const attribute_list *list, const char *key)
{
	vec_for_each(attribute, list)
		if (!strcmp(attribute->key, key))
			return attribute;
	return NULL;
}

static struct attribute *cleared(attribute_list *list, const char *key)
{
	struct attribute *attribute = find(list, key) ?: vec_add(list);

	free(TAKE(attribute->text));
	attribute->key = attribute->key ?: xstrdup(key);
	return attribute;
}

void attributes_set(attribute_list *list, const char *key, const char *text)
{
	if (text && text[0])
		cleared(list, key)->text = xstrdup(text);
}

void attributes_set_number(attribute_list *list, const char *key, int64_t number)
{
	cleared(list, key)->number = number;
}

const char *attributes_get(const attribute_list *list, const char *key)
{
	const struct attribute *attribute = find(list, key);

	return attribute ? attribute->text : NULL;
}

/* In place. A % that begins no escape stands for itself. False if there is a control character. */
static bool decode(char *text)
{
	char *out = text;

	for (; *text; text++, out++) {
		*out = *text;
		if (*text == '%' && isxdigit((unsigned char)text[1]) &&
		    isxdigit((unsigned char)text[2])) {
			*out = (char)strtol((char[]){ text[1], text[2], '\0' }, NULL, 16);
			text += 2;
		}
		if (iscntrl((unsigned char)*out))
			return false;
	}
	*out = '\0';
	return true;
}

struct error *attributes_read_variable(attribute_list *list, const char *variable)
{
	AUTO_FREE char *copy = xstrdup(getenv(variable) ?: "");
	char *rest = copy;

	for (int number = 1; rest; number++) {
		char *value = text_trim(strsep(&rest, ","));

		if (!value[0])
			continue;

		char *key = text_trim(strsep(&value, "="));

		if (!value || !key[0] || strstr(key, ": "))
			return error_usage("%s: item %d is not KEY=VALUE; write a comma in a value "
					   "as %%2C",
					   variable, number);
		value = text_trim(value);
		if (!decode(key) || !decode(value))
			return error_usage("%s: item %d holds a control character", variable,
					   number);
		attributes_set(list, key, value);
	}
	return NULL;
}

struct error *attributes_read_resource(attribute_list *list)
{
	AUTO_FREE char *service = xstrdup(getenv("OTEL_SERVICE_NAME") ?: "");

	TRY(attributes_read_variable(list, "OTEL_RESOURCE_ATTRIBUTES"));
	attributes_set(list, ATTRIBUTE_SERVICE, text_trim(service));
	return NULL;
}
