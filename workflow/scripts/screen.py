from medml.workflow.script import run_step

run_step("medml.steps.screen:call_hits", snakemake)
