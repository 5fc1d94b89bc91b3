from medml.workflow.script import run_step

run_step("medml.steps.segment:segment_batch", snakemake)
