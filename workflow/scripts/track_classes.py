from medml.workflow.script import run_step

run_step("medml.steps.track:smooth_movies", snakemake)
