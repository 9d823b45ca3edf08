#include "output/html/html.h"

#include "output/flame/caption.h"
#include "output/html/html_summary.h"
#include "output/markup.h"
#include "web/page_script.h"
#include "web/page_style.h"
#include "web/page_template.h"

struct page {
	const struct input *input;
	const struct html_options *options;
	struct idle_rule *idle;
	struct findings findings;
	struct html_data data;
	char *title, *details;
};

static void page_deinit(struct page *page)
{
	free(page->title);
	free(page->details);
	html_data_deinit(&page->data);
	findings_deinit(&page->findings);
	idle_rule_destroy(page->idle);
}

static void put_slot(FILE *out, struct page *page, const char *name)
{
	const struct recording *recording = page->data.labels.recording;

	if (!strcmp(name, "title"))
		markup_put(out, page->options->title ?: page->title);
	else if (!strcmp(name, "about"))
		markup_put(out, page->details);
	else if (!strcmp(name, "style"))
		fputs(page_style, out);
	else if (!strcmp(name, "findings"))
		html_put_findings(out, &page->findings, recording);
	else if (!strcmp(name, "totals"))
		html_put_totals(out, recording);
	else if (!strcmp(name, "notices"))
		html_put_notices(out, &page->data);
	else if (!strcmp(name, "packed"))
		fputs(page->data.packed, out);
	else if (!strcmp(name, "facts"))
		html_data_put_facts(out, &page->data, &page->findings, page->input, page->options);
	else if (!strcmp(name, "script"))
		fputs(page_script, out);
}

/* Slots read {{name}}. What fills them is never searched for more. */
static void put_page(FILE *out, struct page *page)
{
	const char *rest = page_template;

	for (const char *slot; (slot = strstr(rest, "{{"));) {
		size_t length = strcspn(slot + 2, "}");
		AUTO_FREE char *name = xstrndup(slot + 2, length);

		fwrite(rest, 1, slot - rest, out);
		put_slot(out, page, name);
		rest = slot + length + strlen("{{}}");
	}
	fputs(rest, out);
}

struct error *html_write(FILE *out, const struct wait_graph *graph, const struct input *input,
			 const struct html_options *options)
{
	CLEANUP(page_deinit) struct page page = { .input = input, .options = options };

	page.idle = idle_rule_create(graph);
	page.title = caption_title(graph->recording);
	page.details = caption_details(graph->recording);
	findings_collect(&page.findings, graph, page.idle, input);
	TRY(html_data_init(&page.data, graph, page.idle, options));
	put_page(out, &page);
	return NULL;
}
