#include "record/common/feed.h"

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
		if (feed->observe)
			feed->observe(feed->observer, record);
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
	*id = catalog_copy_string(migration->to, migration->from, *id);
}

void migrate_stack(const struct migration *migration, stack_id *id)
{
	*id = catalog_copy_stack(migration->to, migration->from, *id);
}

void migrate_object(const struct migration *migration, object_id *id)
{
	*id = catalog_copy_object(migration->to, migration->from, *id);
}

void migrate_cause(const struct migration *migration, struct cause *cause)
{
	migrate_stack(migration, &cause->stack);
	migrate_object(migration, &cause->object);
	migrate_object(migration, &cause->holder);
	migrate_object(migration, &cause->cgroup);
}

void migrate_waker(const struct migration *migration, struct waker *waker)
{
	migrate_string(migration, &waker->task.comm);
	migrate_string(migration, &waker->task.label);
	migrate_stack(migration, &waker->stack);
	migrate_string(migration, &waker->source);
}
