# The scripts and styles of the SVG and HTML outputs, as C strings.
# The scripts are modules, for the sake of their checkers. A picture is one file, so here they lose
# their imports and exports and share one block. List each after those that its top level uses.

WEB := src/output/web
WEB_BUILD := $(BUILD)/generated/web
FLAME_SCRIPTS := $(addprefix base/,format dom matcher states) \
	$(addprefix flame/,flame_tree flame_frame flame_view)
SVG_SCRIPTS := $(FLAME_SCRIPTS) flame/svg_main
PAGE_SCRIPTS := $(FLAME_SCRIPTS) \
	$(addprefix model/,packed lane requests bands recording range_sum rows search graph store \
		address wording) \
	$(addprefix timeline/,columns surface gestures overview pick_marks band_tracks lane_names \
		lanes_view lanes_pointer request_charts) \
	$(addprefix page/,widgets wait_details request_details details flame_panel page_history \
		page_keys page_main)

$(WEB_BUILD)/svg_script: $(SVG_SCRIPTS:%=$(WEB)/%.js)
$(WEB_BUILD)/page_script: $(PAGE_SCRIPTS:%=$(WEB)/%.js)
$(WEB_BUILD)/svg_script $(WEB_BUILD)/page_script: tools/make/web.mk
	@mkdir -p $(@D)
	@{ echo '"use strict"; {'; \
	   sed -e '/^import .*;$$/d' -e '/^import /,/;$$/d' -e 's/^export //' $(filter %.js,$^); \
	   echo '}'; } >$@

$(WEB_BUILD)/svg_style: $(WEB)/flame/svg.css $(WEB)/flame/flame.css
$(WEB_BUILD)/page_style: $(patsubst %,$(WEB)/%.css,page/theme page/page page/details \
	timeline/timeline flame/flame)
$(WEB_BUILD)/page_template: $(WEB)/page/page.html
$(WEB_BUILD)/svg_style $(WEB_BUILD)/page_style $(WEB_BUILD)/page_template:
	@mkdir -p $(@D)
	@cat $^ >$@

$(WEB_BUILD)/%.h: $(WEB_BUILD)/%
	@{ echo 'static const char $*[] ='; \
	   od -An -v -tx1 $< | sed -e 's/ /\\x/g' -e 's/.*/"&"/'; echo ';'; } >$@

GENERATED += $(patsubst %,$(WEB_BUILD)/%.h,svg_script svg_style page_script page_style page_template)

workloads: $(BUILD)/picture_recordings
$(BUILD)/picture_recordings: tests/e2e/picture_recordings.c tests/unit/synthetic.c \
		$(filter $(BUILD)/src/base/% $(BUILD)/src/runtime/% $(BUILD)/src/store/%,$(OBJECTS))
	$(CC) $(ALL_CPPFLAGS) -Itests/unit $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

.PHONY: bench-page
bench-page: all $(BUILD)/picture_recordings
	@env PYTHONPATH=tools OFFCPU_BUILD=$(abspath $(BUILD)) $(PYTHON) -B -m bench.page $(ARGS)
