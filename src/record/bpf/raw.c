#include "record/bpf/raw.h"

#include <sys/param.h>
#include <sys/stat.h>

static bool user_stack_fits(const struct raw_event *event, size_t stack_bytes)
{
	const struct raw_copy *copy = raw_user_stack(event);
	size_t fixed_words = offsetof(struct raw_copy, returns) / sizeof(uint64_t);

	if (event->user_stack != RAW_USER_COPIED)
		return event->user_stack <= RAW_USER_LOST &&
		       event->user_stack != RAW_USER_REGISTERS;
	if (event->user_words < fixed_words ||
	    event->user_words - fixed_words < copy->return_count ||
	    copy->piece_count > RAW_PIECES_MAX)
		return false;
	for (size_t i = 0; i < copy->piece_count; i++)
		if (copy->pieces[i].distance > stack_bytes ||
		    copy->pieces[i].size > copy->pieces[i].distance)
			return false;
	return true;
}

static bool object_fits(const struct raw_event *event)
{
	const struct raw_object *object = raw_object_of(event);
	size_t size = event->object_words * sizeof(uint64_t),
	       fixed = offsetof(struct raw_object, name);

	if (!object)
		return true;
	if (size < fixed || object->name_size > size - fixed || object->name_size > RAW_OBJECT_MAX)
		return false;
	return S_ISSOCK(object->mode) || !object->name_size || !object->name[object->name_size - 1];
}

static bool description_fits(const struct raw_description *description, size_t size)
{
	size_t fixed = offsetof(struct raw_description, bytes);

	return size >= fixed && description->size <= RAW_DESCRIPTION_MAX &&
	       description->size <= size - fixed;
}

static bool goroutine_fits(const struct raw_goroutine *goroutine, size_t size)
{
	size_t fixed = offsetof(struct raw_goroutine, frames);

	return size >= fixed && goroutine->action <= RAW_GO_EXIT &&
	       goroutine->frame_count <= MIN(RAW_GO_FRAMES_MAX, (size - fixed) / sizeof(uint64_t));
}

static bool text_fits(const struct raw_text *text, size_t size)
{
	size_t fixed = offsetof(struct raw_text, text);

	if (size < fixed || text->size > size - fixed || text->size > RAW_TEXT_MAX)
		return false;
	return text->header.kind == RAW_TITLE ? text->arguments_size <= text->size
					      : !text->size || !text->text[text->size - 1];
}

bool raw_is_well_formed(const struct raw_header *header, size_t size, size_t stack_bytes)
{
	const struct raw_event *event = (const void *)header;

	if (size < sizeof(*header))
		return false;
	switch (header->kind) {
	case RAW_WAIT:
	case RAW_SHORT_WAIT:
	case RAW_WAKE:
	case RAW_SAMPLE:
		return size >= sizeof(*event) && size >= raw_event_size(event) &&
		       event->context < RAW_CONTEXTS &&
		       event->kernel_words <= RAW_KERNEL_FRAMES_MAX &&
		       event->managed_count <= RAW_MANAGED_FRAMES_MAX &&
		       user_stack_fits(event, stack_bytes) && object_fits(event);
	case RAW_DESCRIPTION:
		return description_fits((const void *)header, size);
	case RAW_GOROUTINE:
		return goroutine_fits((const void *)header, size);
	case RAW_SPAN:
		return size >= sizeof(struct raw_span);
	case RAW_BIRTH:
	case RAW_EXEC:
		return size >= sizeof(struct raw_birth);
	case RAW_TITLE:
	case RAW_CGROUP:
		return text_fits((const void *)header, size);
	case RAW_EXIT:
		return size >= sizeof(struct raw_exit);
	default:
		return false;
	}
}
