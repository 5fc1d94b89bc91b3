from medml.workflow.script import run_step

run_step("medml.steps.design:resolve_design", snakemake)
