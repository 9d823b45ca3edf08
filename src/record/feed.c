#include "record/feed.h"

void feed_init(struct feed *feed)
{
	*feed = (struct feed){ .catalog = catalog_create() };
}

void feed_deinit(struct feed *feed)
{
	catalog_destroy(feed->catalog);
	error_destroy(feed->error);
	vec_deinit(&feed->held);
}

void feed_put(struct feed *feed, const struct record *record)
{
	if (!feed->is_open) {
		vec_push(&feed->held, *record);
	} else if (!feed->error) {
		feed->counts[record->type]++;
		feed->error = feed->consumer.put(feed->consumer.context, record);
	}
}

void feed_open(struct feed *feed, const struct record *first, size_t count)
{
	feed->is_open = true;
	for (size_t i = 0; i < count; i++)
		feed_put(feed, &first[i]);
	vec_for_each(record, &feed->held)
		feed_put(feed, record);
	vec_deinit(&feed->held);
}

void feed_note(struct feed *feed, const char *text)
{
	feed_put(feed,
		 &(struct record){ .type = RECORD_NOTE, .note = { feed_string(feed, text) } });
}

string_id feed_comm(struct feed *feed, const char *comm)
{
	char text[16] = "";

	memcpy(text, comm, sizeof(text) - 1);
	return feed_string(feed, text);
}

void migrate_string(const struct migration *migration, string_id *id)
{
	*id = catalog_add_string(migration->to, catalog_string(migration->from, *id));
}

static frame_id migrate_frame(const struct migration *migration, frame_id id)
{
	struct frame frame = *catalog_frame(migration->from, id);

	if (frame.module) {
		struct module module = *catalog_module(migration->from, frame.module);

		migrate_string(migration, &module.path);
		migrate_string(migration, &module.build_id);
		frame.module = catalog_add_module(migration->to, &module);
	}
	migrate_string(migration, &frame.name);
	migrate_string(migration, &frame.file);
	return catalog_add_frame(migration->to, &frame);
}

void migrate_stack(const struct migration *migration, stack_id *id)
{
	VEC(frame_id) frames = { 0 };

	while (*id) {
		struct stack top = catalog_stack(migration->from, *id);

		vec_push(&frames, migrate_frame(migration, top.frame));
		*id = top.caller;
	}
	while (frames.count)
		*id = catalog_add_stack(migration->to, *id, frames.items[--frames.count]);
	vec_deinit(&frames);
}

void migrate_cause(const struct migration *migration, struct cause *cause)
{
	migrate_stack(migration, &cause->stack);
	migrate_string(migration, &cause->object);
}

void migrate_waker(const struct migration *migration, struct waker *waker)
{
	migrate_string(migration, &waker->task.comm);
	migrate_stack(migration, &waker->stack);
	migrate_string(migration, &waker->source);
}
