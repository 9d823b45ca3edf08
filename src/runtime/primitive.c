#include "runtime/primitive.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

void primitive_split_words(const char *name, char words[WORDS_SIZE])
{
	const unsigned char *start = (const unsigned char *)name + strspn(name, "<");
	size_t used = 0;
	int nesting = 0;

	words[used++] = ' ';
	for (const unsigned char *c = start; *c && used < WORDS_SIZE - 3; c++) {
		nesting += (*c == '<' || *c == '(') - (nesting && (*c == '>' || *c == ')'));

		bool letter = isalnum(*c) && !nesting;
		bool new_word = isupper(*c) && c > start && (islower(c[-1]) || islower(c[1]));

		if ((!letter || new_word) && words[used - 1] != ' ')
			words[used++] = ' ';
		if (letter)
			words[used++] = (char)tolower(*c);
	}
	words[used++] = ' ';
	words[used] = '\0';
}

enum primitive primitive_of_words(const char *words)
{
	bool locks = CONTAINS_ANY(words, " lock ", " timedlock ", " clocklock ");

	if ((locks && CONTAINS_ANY(words, " mutex ", " lll ", " mtx ")) ||
	    CONTAINS_ANY(words, " rwlock ", " rw lock "))
		return PRIMITIVE_MUTEX;
	if (strstr(words, " monitor enter "))
		return PRIMITIVE_RUNTIME_LOCK;
	if (CONTAINS_ANY(words, " cond ", " condvar ", " condition variable "))
		return PRIMITIVE_CONDITION;
	if (CONTAINS_ANY(words, " sem wait ", " sem timedwait ", " sem clockwait ", " semaphore "))
		return PRIMITIVE_SEMAPHORE;
	if (strstr(words, " barrier wait "))
		return PRIMITIVE_BARRIER;
	if (CONTAINS_ANY(words, "thread join ", "thread clockjoin ", "thread timedjoin "))
		return PRIMITIVE_JOIN;
	if (CONTAINS_ANY(words, " wait on lock ", " wait for lock ", " lock wait ",
			 " lock acquire ", " acquire lock "))
		return PRIMITIVE_OWN_LOCK;
	return PRIMITIVE_UNKNOWN;
}
