/* The top of the page is plain HTML, so a mail preview that runs no scripts still shows it. */
#include "output/html/html.h"

#include <inttypes.h>
#include <sys/param.h>

#include "output/flame/caption.h"
#include "output/markup.h"
#include "web/page_script.h"
#include "web/page_style.h"
#include "web/page_template.h"

struct page {
	struct html_data data;
	char *title, *details;
};

static void page_deinit(struct page *page)
{
	free(page->title);
	free(page->details);
	html_data_deinit(&page->data);
}

static void put_element(FILE *out, const char *tag, const char *text)
{
	fprintf(out, "<%s>", tag);
	markup_put(out, text);
	fprintf(out, "</%s>", tag);
}

/* All but the first and the alarming ones start folded to their title. */
static void put_finding(FILE *out, const struct finding *finding, bool first, uint64_t start_ns)
{
	fprintf(out, "\n<li%s>", finding->alarming ? " class=\"alarming\"" : "");
	if (finding->thread != NO_THREAD)
		fprintf(out,
			"<button class=\"link\" data-lane=\"%u\" data-from=\"%" PRIu64
			"\" data-to=\"%" PRIu64 "\">Show in the timeline</button>",
			finding->thread, MAX(finding->interval.from_ns, start_ns) - start_ns,
			MAX(finding->interval.to_ns, start_ns) - start_ns);
	fprintf(out, "<details%s><summary>", first || finding->alarming ? " open" : "");
	put_element(out, "h2", finding->title);
	fputs("</summary>", out);
	vec_for_each(line, &finding->evidence)
		put_element(out, "p", *line);
	if (finding->command) {
		fputs("<div class=\"command\">", out);
		put_element(out, "code", finding->command);
		fputs("</div>", out);
	}
	fputs("</details></li>", out);
}

static void put_findings(FILE *out, const struct findings *findings,
			 const struct recording *recording)
{
	vec_for_each(finding, &findings->list)
		put_finding(out, finding, finding == findings->list.items, recording->start_ns);
}

static void put_duration(FILE *out, const char *name, uint64_t ns)
{
	fprintf(out, "<data id=\"all-%s\" value=\"%" PRIu64 "\">%s</data>", name, ns,
		format_duration(ns).text);
}

static void put_totals(FILE *out, const struct recording *recording)
{
	static const char *const titles[STATE_COUNT] = { "On CPU", "Runnable", "Blocked" };
	struct totals totals = { 0 };

	vec_for_each(thread, &recording->threads)
		if (thread_is_counted(thread))
			totals_add(&totals, &thread->totals);

	fputs("<span>Thread time ", out);
	put_duration(out, "states", totals_sum(&totals));
	fputs("</span><span class=\"split\">", out);
	for (int state = 0; state < STATE_COUNT; state++)
		fprintf(out, "<span class=\"%s\" style=\"width: %.3f%%\"></span>",
			state_name(state),
			100 * (double)totals.ns[state] / (double)MAX(totals_sum(&totals), 1));
	fputs("</span>", out);
	for (int state = 0; state < STATE_COUNT; state++) {
		fprintf(out, "<span class=\"key %s\">%s ", state_name(state), titles[state]);
		put_duration(out, state_name(state), totals.ns[state]);
		fputs("</span>", out);
	}
}

static void put_thinning(FILE *out, const struct html_lanes *lanes)
{
	const struct html_plan *plan = lanes->plan;

	fputs("<li id=\"thinned\"><b>Detail is thinned out; the totals are exact.</b> ", out);
	if (plan->merged_count)
		fprintf(out,
			"The shortest %s of %s waits, of up to %s, count in the lanes and the "
			"flame graph but cannot be picked. ",
			format_count(plan->merged_count).text, format_count(plan->wait_count).text,
			format_duration(plan->longest_merged_ns).text);
	if (lanes->stretch_grain_ns)
		fprintf(out, "Lanes are averaged over up to %s. ",
			format_duration(lanes->stretch_grain_ns).text);
	if (lanes->sample_grain_ns)
		fprintf(out, "A range's flame graph may draw on stacks from up to %s around it. ",
			format_duration(lanes->sample_grain_ns + plan->longest_merged_ns).text);
	fputs("For more, narrow the page with <code>--time</code> or <code>--tid</code>, or raise "
	      "<code>--detail</code>.</li>",
	      out);
}

static void put_omission(FILE *out, size_t count, const char *markup)
{
	if (count)
		fprintf(out, "<li>%s %s.</li>", format_count(count).text, markup);
}

/* What the page leaves out, and the recording's notes. */
static void put_notices(FILE *out, const struct html_data *data)
{
	const struct recording *recording = data->labels.recording;

	if (data->lanes.stretch_grain_ns || data->lanes.sample_grain_ns)
		put_thinning(out, &data->lanes);
	put_omission(
		out, data->plan.left_out_count,
		"waits come without their critical path; each shows the command that prints it");
	put_omission(
		out, data->requests.pathless_count,
		"requests come without their critical path; each shows the command that prints it");
	put_omission(
		out, data->requests.undrawn_count,
		"of the faster requests on the timeline are not drawn; the histograms have all");
	put_omission(
		out, data->summary.requests.list.count - data->requests.endpoint_count,
		"endpoints with less time are left out; <code>offcpu report --all</code> has them");
	put_omission(out, data->bands_left_out, "of the shortest stalls and pauses are not drawn");
	vec_for_each(note, &recording->notes)
		put_element(out, "li", catalog_string(recording->catalog, note->text));
}

static void put_slot(FILE *out, struct page *page, const char *name)
{
	const struct recording *recording = page->data.labels.recording;

	if (!strcmp(name, "title"))
		markup_put(out, page->data.options->title ?: page->title);
	else if (!strcmp(name, "about"))
		markup_put(out, page->details);
	else if (!strcmp(name, "style"))
		fputs(page_style, out);
	else if (!strcmp(name, "findings"))
		put_findings(out, &page->data.findings, recording);
	else if (!strcmp(name, "totals"))
		put_totals(out, recording);
	else if (!strcmp(name, "notices"))
		put_notices(out, &page->data);
	else if (!strcmp(name, "packed"))
		fputs(page->data.packed, out);
	else if (!strcmp(name, "facts"))
		html_data_put_facts(out, &page->data);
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

struct error *html_load(struct timeline *timeline, const struct input *input,
			const struct html_options *options)
{
	struct input everything = html_whole_input(input);

	everything.filter.whose = options->no_tasks ? WHOSE_THREADS : WHOSE_BOTH;
	return timeline_load(timeline, &everything,
			     options->no_tasks ? TIMELINE_ALL_THREADS : TIMELINE_ALL_WITH_TASKS);
}

struct error *html_write(FILE *out, const struct timeline *timeline, const struct input *input,
			 const struct html_options *options)
{
	CLEANUP(page_deinit)
	struct page page = { .title = caption_title(&timeline->recording),
			     .details = caption_details(&timeline->recording) };

	TRY(html_data_init(&page.data, timeline, input, options));
	put_page(out, &page);
	return NULL;
}

bool html_is_page(const char *start)
{
	return strstr(start, "<meta name=\"generator\" content=\"offcpu\">");
}
