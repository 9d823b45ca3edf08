/* The tables that all profiles of an OTLP request refer to, and the memory of its messages. */
#pragma once

#include "analysis/scan/keyed.h"
#include "otlp.pb-c.h"
#include "output/export/export_tables.h"

struct otlp_dictionary {
	VEC(void *) allocations;
	struct code_tables code;
	struct string_table values; /* of attributes, which hold their texts themselves */
	VEC(Otlp__Attribute *) attributes;
	struct key_index attribute_numbers;
	VEC(Otlp__Stack *) stacks;
	struct map stack_numbers;
	size_t stack_bytes;
};

void otlp_dictionary_init(struct otlp_dictionary *dictionary, struct labels *labels);
void otlp_dictionary_deinit(struct otlp_dictionary *dictionary);

/* These last until the dictionary's end. */
void *otlp_allocate(struct otlp_dictionary *dictionary, size_t size)
	__attribute__((returns_nonnull));
#define OTLP_ARRAY(dictionary, type, count)                                                        \
	((type *)otlp_allocate(dictionary, sizeof(type) * (count)))
#define OTLP_NEW(dictionary, Type, TYPE)                                                           \
	({                                                                                         \
		Otlp__##Type *made_ = OTLP_ARRAY(dictionary, Otlp__##Type, 1);                     \
		*made_ = (Otlp__##Type)OTLP__##TYPE##__INIT;                                       \
		made_;                                                                             \
	})
char *otlp_printable(struct otlp_dictionary *dictionary, const char *text);
/* The number, if `text` is NULL. */
Otlp__Value *otlp_value(struct otlp_dictionary *dictionary, const char *text, int64_t number);

/* These return an index, and add what is missing. */
int32_t otlp_dictionary_text(struct otlp_dictionary *dictionary, const char *text);
int32_t otlp_dictionary_attribute(struct otlp_dictionary *dictionary, const char *key,
				  const char *text, int64_t number);
int32_t otlp_dictionary_stack(struct otlp_dictionary *dictionary, stack_id id);

/* No less than its message takes. */
size_t otlp_dictionary_bytes(const struct otlp_dictionary *dictionary);
/* Once, when nothing more will be added. */
Otlp__Dictionary *otlp_dictionary_message(struct otlp_dictionary *dictionary);
