from medml.workflow.script import run_step

run_step("medml.steps.masks:export_masks", snakemake)
