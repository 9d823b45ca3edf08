#include "analysis/graph/launched.h"

#include "analysis/scan/keyed.h"

/* More than one thread, allowing for the overlap at a hand-over. */
#define SEVERAL_CPUS 1.5

enum {
	MANY_PROCESSES = 8
};

static bool serves_runtime(const struct wait_graph *graph, thread_index thread)
{
	vec_for_each(wait, &graph_lane(graph, thread)->waits)
		if (graph->traits[wait->waiter->cause.stack].keeps_house)
			return true;
	return false;
}

/* Its life without its longest wait, so that a thread that is parked for good has none. */
static uint64_t lively_ns(const struct wait_graph *graph, thread_index thread)
{
	const struct thread *about = &graph->recording->threads.items[thread];
	uint64_t longest_ns = 0;

	vec_for_each(wait, &graph_lane(graph, thread)->waits)
		longest_ns = MAX(longest_ns, wait_length_ns(wait));
	return serves_runtime(graph, thread) ? 0 : about->last_ns - about->first_ns - longest_ns;
}

static bool runs_for_a_set_time(const struct wait_graph *graph, const struct thread *first)
{
	uint64_t half_ns = (first->last_ns - first->first_ns) / 2, timer_ns = 0, others_ns = 0;

	vec_for_each(wait, &graph_lane(graph, 0)->waits)
		if (wait_last_part(graph, wait)->waker->kind == WAKER_TIMER)
			timer_ns += wait_length_ns(wait);
	for (thread_index i = 1; timer_ns > half_ns && i < graph_thread_count(graph); i++)
		others_ns += lively_ns(graph, i);
	return others_ns > half_ns;
}

thread_index launched_thread(const struct wait_graph *graph)
{
	const struct recording *recording = graph->recording;
	const struct thread *first = recording->threads.items;

	if (recording->sources.count != 1 || !recording->sources.items[0].info.launched ||
	    !graph_thread_count(graph) || !first->exited || first->first_ns == first->last_ns)
		return NO_THREAD;
	vec_for_each(request, &graph->timeline->requests)
		if (request->role == REQUEST_SERVED)
			return NO_THREAD;
	return runs_for_a_set_time(graph, first) ? NO_THREAD : 0;
}

static double slice_at(const struct launched *launch, uint64_t time_ns)
{
	struct interval whole = launch->interval;

	return (double)(MIN(MAX(time_ns, whole.from_ns), whole.to_ns) - whole.from_ns) *
	       LAUNCH_SLICES / (double)(whole.to_ns - whole.from_ns);
}

static void add_wanted(struct launched *launch, uint64_t start_ns, uint64_t ns, double cpus)
{
	double from = slice_at(launch, start_ns), to = slice_at(launch, start_ns + ns);

	for (int i = (int)from; i < to && i < LAUNCH_SLICES; i++)
		launch->wanted_cpus[i] += (float)(cpus * (MIN(to, i + 1) - MAX(from, i)));
}

static void add_lane(struct launched *launch, const struct lane *lane)
{
	vec_for_each(wait, &lane->waits)
		add_wanted(launch, wait_woken_ns(wait), wait->runnable_ns, 1);
	lane_for_each_stretch(stretch, lane) {
		uint64_t ns = totals_sum(&stretch->totals);

		if (ns)
			add_wanted(launch, stretch->start_ns, ns,
				   1 - (double)stretch->totals.ns[STATE_BLOCKED] / (double)ns);
	}
}

/* A parent that collects its child's output is no stage of a pipeline. */
static uint64_t pipeline_wait_ns(const struct wait_graph *graph, thread_index thread)
{
	const struct thread *threads = graph->recording->threads.items;
	uint64_t ns = 0;

	vec_for_each(wait, &graph_lane(graph, thread)->waits) {
		thread_index other = wait_awaited_thread(graph, wait);

		if (wait->waiter->cause.reason == REASON_PIPE && other != NO_THREAD &&
		    threads[other].pid != threads[thread].pid &&
		    threads[other].parent == threads[thread].parent)
			ns += wait->blocked_ns;
	}
	return ns;
}

static void measure_parallelism(struct launched *launch, const struct wait_graph *graph)
{
	uint64_t whole_ns = launch->interval.to_ns - launch->interval.from_ns;
	uint64_t on_cpu_ns = 0, in_pipeline_ns = 0;
	size_t processes = 0, parallel_slices = 0;

	for (thread_index i = 0; i < graph_thread_count(graph); i++) {
		const struct thread *thread = &graph->recording->threads.items[i];

		on_cpu_ns += thread_on_cpu_ns(thread);
		processes += thread->pid == thread->tid;
		in_pipeline_ns += pipeline_wait_ns(graph, i);
		/* A compiler or collector beside it does not make a program parallel. */
		if (!serves_runtime(graph, i))
			add_lane(launch, graph_lane(graph, i));
	}
	for (size_t i = 0; i < LAUNCH_SLICES; i++)
		parallel_slices += launch->wanted_cpus[i] >= SEVERAL_CPUS;
	launch->parallelism = (double)on_cpu_ns / (double)whole_ns;
	launch->could_be_parallel =
		launch->cpus > 1 && (parallel_slices >= LAUNCH_SLICES / 20 ||
				     processes >= MANY_PROCESSES || in_pipeline_ns > whole_ns / 2);
}

static int compare_programs(const void *left, const void *right)
{
	const struct launched_program *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(a->name, b->name);
}

static void sum_programs(struct launched *launch, const struct wait_graph *graph)
{
	CLEANUP(critical_path_deinit) struct critical_path path = { 0 };
	CLEANUP(key_index_deinit) struct key_index index = { 0 };

	critical_path_find(&path, graph, launch->thread, launch->interval.from_ns,
			   launch->interval.to_ns);
	vec_for_each(segment, &path.segments) {
		const struct thread *thread = &graph->recording->threads.items[segment->thread];
		string_id name = thread->label ?: thread->comm;
		struct launched_program *program = keyed_item(&launch->programs, &index, name, 0);

		program->name = name;
		program->ns += segment->duration_ns;
	}
	vec_sort(&launch->programs, compare_programs);
}

void launched_init(struct launched *launch, const struct wait_graph *graph)
{
	*launch = (struct launched){ .thread = launched_thread(graph) };
	if (launch->thread == NO_THREAD)
		return;

	const struct thread *first = &graph->recording->threads.items[launch->thread];

	launch->interval = (struct interval){ first->first_ns, first->last_ns };
	launch->cpus = graph->recording->sources.items[0].info.cpu_count;
	measure_parallelism(launch, graph);
	sum_programs(launch, graph);
}

void launched_deinit(struct launched *launch)
{
	vec_deinit(&launch->programs);
}

bool launched_is_serial_at(const struct launched *launch, uint64_t time_ns)
{
	if (!launch->could_be_parallel)
		return false;

	float wanted = launch->wanted_cpus[MIN((int)slice_at(launch, time_ns), LAUNCH_SLICES - 1)];

	return wanted > 0 && wanted < SEVERAL_CPUS;
}
