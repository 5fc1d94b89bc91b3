from medml.workflow.script import run_step

run_step("medml.steps.labels:collect_labels", snakemake)
