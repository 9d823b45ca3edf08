#include "output/html/html_summary.h"

#include <inttypes.h>
#include <sys/param.h>

#include "output/markup.h"

static void put_element(FILE *out, const char *tag, const char *text)
{
	fprintf(out, "<%s>", tag);
	markup_put(out, text);
	fprintf(out, "</%s>", tag);
}

/* All but the first and the alarming ones start folded to their title. */
static void put_finding(FILE *out, const struct finding *finding, bool first, uint64_t start_ns)
{
	fprintf(out, "\n<li%s><details%s><summary>", finding->alarming ? " class=\"alarming\"" : "",
		first || finding->alarming ? " open" : "");
	put_element(out, "h2", finding->title);
	fputs("</summary>", out);
	vec_for_each(line, &finding->evidence)
		put_element(out, "p", *line);
	if (finding->command)
		put_element(out, "code", finding->command);
	fputs("</details>", out);
	if (finding->thread != NO_THREAD)
		fprintf(out,
			"<button class=\"link\" data-lane=\"%u\" data-from=\"%" PRIu64
			"\" data-to=\"%" PRIu64 "\">Show in the timeline</button>",
			finding->thread, MAX(finding->interval.from_ns, start_ns) - start_ns,
			MAX(finding->interval.to_ns, start_ns) - start_ns);
	fputs("</li>", out);
}

void html_put_findings(FILE *out, const struct findings *findings,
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

void html_put_totals(FILE *out, const struct recording *recording)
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

void html_put_notices(FILE *out, const struct html_data *data)
{
	const struct recording *recording = data->labels.recording;

	if (data->lanes.stretch_grain_ns || data->lanes.sample_grain_ns)
		put_thinning(out, &data->lanes);
	if (data->plan.left_out_count)
		fprintf(out,
			"<li>%s waits come without their critical path; each shows the command "
			"that prints it.</li>",
			format_count(data->plan.left_out_count).text);
	vec_for_each(note, &recording->notes)
		put_element(out, "li", catalog_string(recording->catalog, note->text));
}
