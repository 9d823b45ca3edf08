#include "output/markup.h"

#include "base/memory.h"
#include "base/text.h"

void markup_put_printable(FILE *out, const char *text)
{
	for (; *text; text++) {
		if (*text == '<')
			fputs_unlocked("&lt;", out);
		else if (*text == '>')
			fputs_unlocked("&gt;", out);
		else if (*text == '&')
			fputs_unlocked("&amp;", out);
		else if (*text == '"')
			fputs_unlocked("&quot;", out);
		else
			putc_unlocked(*text, out);
	}
}

void markup_put(FILE *out, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);

	markup_put_printable(out, printable);
}
