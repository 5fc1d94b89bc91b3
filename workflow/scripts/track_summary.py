from medml.workflow.script import run_step

run_step("medml.steps.track_summary:summarize_study", snakemake)
