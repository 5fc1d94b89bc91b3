from medml.workflow.script import run_step

run_step("medml.steps.differential:compare_features", snakemake)
