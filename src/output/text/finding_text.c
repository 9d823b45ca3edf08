#include "output/text/finding_text.h"

void finding_print_title(const struct terminal *terminal, const struct finding *finding,
			 const char *lead)
{
	terminal_paragraph(terminal, finding->alarming ? STYLE_WARNING : STYLE_BOLD, lead, "%s",
			   finding->title);
}

void finding_print(const struct terminal *terminal, const struct finding *finding, const char *lead)
{
	finding_print_title(terminal, finding, lead);
	vec_for_each(line, &finding->evidence) {
		bool stack = !strncmp(*line, "Stack: ", strlen("Stack: "));

		terminal_paragraph(terminal, stack ? STYLE_DIM : STYLE_PLAIN,
				   stack ? "     " : "   ", "%s", *line);
	}
}
