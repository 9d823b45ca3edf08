# The program that `offcpu push` executes. Only it is linked with libcurl.

PUSH_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard src/push/*.c))

all: $(BUILD)/offcpu-push
# Through an archive, so that it takes only what it uses, and nothing of the recorder.
$(BUILD)/offcpu-push: $(PUSH_OBJECTS) $(OBJECTS)
	@rm -f $@.a
	$(AR) qcsT $@.a $(OBJECTS)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $(PUSH_OBJECTS) $@.a -Wl,--as-needed $(LIBS) -lcurl

-include $(PUSH_OBJECTS:.o=.d)
