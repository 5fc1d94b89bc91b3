from medml.workflow.script import run_step

run_step("medml.steps.spots:estimate_study_scales", snakemake)
