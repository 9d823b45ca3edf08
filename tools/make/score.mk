# The incidents of docs/score.md. Options go in ARGS: `make score ARGS=--help`.

SCORE_PROGRAMS := $(addprefix $(BUILD)/score/,Shop.class shop-go shop-rust)

$(BUILD)/score/Shop.class: tools/score/programs/Shop.java
	javac -d $(@D) $<

$(BUILD)/score/shop-go: tools/score/programs/shop.go
	go build -o $@ $<

$(BUILD)/score/shop-rust: tools/score/programs/shop.rs
	@mkdir -p $(@D)
	rustc --edition 2021 -O -o $@ $<

.PHONY: score
score:
	@tools/setup.sh build score >&2
	@$(SUBMAKE) --silent all $(SCORE_PROGRAMS) >&2
	@$(AS_ROOT) env PATH="$$PATH" PYTHONPATH=tools OFFCPU_BUILD=$(abspath $(BUILD)) \
		$(PYTHON) -B -m score $(ARGS)
