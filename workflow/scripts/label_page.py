from medml.workflow.script import run_step

run_step("medml.steps.label_page:write_label_page", snakemake)
