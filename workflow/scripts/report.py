from medml.workflow.script import run_step

run_step("medml.steps.report:write_report", snakemake)
