from medml.workflow.script import run_step

run_step("medml.steps.time_course:summarize_time_course", snakemake)
