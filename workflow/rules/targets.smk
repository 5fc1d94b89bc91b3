# Every target after `preprocess` includes the list of fields, and the masks if they are exported.
IMAGE_RESULTS = [FIELDS, "masks" if study.config.images and study.config.segment.export_masks else []]
# Images can be measured and labelled while the design is incomplete, as with too few labels. These steps stop early.
DESIGNED_STEPS = ("cv", "train", "predict", "gates", "screen")
# No later step reads these.
PRODUCTS = {
    "export": [EXPORTS[name] for name in study.config.export.formats],
    "label_page": "label.html",
    "report": "report.html",
}
TARGETS = {
    step: [
        paths,
        IMAGE_RESULTS if step not in ("design", "preprocess") else [],
        RESULTS["design"] if step in DESIGNED_STEPS else [],
    ]
    for step, paths in (RESULTS | PRODUCTS).items()
}

# `medml run CONFIG cv` requests all_cv.
for step in study.steps:

    rule:
        name:
            f"all_{step}"
        localrule: True
        input:
            context.get_target_trigger,
            TARGETS[step],
        output:
            touch(f".medml/targets/{step}"),
