from medml.workflow.script import run_step

run_step("medml.steps.track:link_movies", snakemake)
