"""medml: microscope images or a feature table to a classifier, a hit list and a report."""

import os
import sys

# In a clone, this file and the scripts use the clone's package, whatever else is installed.
if os.path.isdir(os.path.join(str(workflow.current_basedir), "medml")):
    sys.path.insert(0, str(workflow.current_basedir))
    os.environ.update(PYTHONPATH=os.pathsep.join(filter(None, [sys.path[0], os.getenv("PYTHONPATH")])))

from medml.workflow.snakefile import SnakefileContext

context = SnakefileContext(workflow, config)
study, declare_jobs = context.study, context.declare_jobs


workdir: context.workdir


include: "workflow/rules/common.smk"
include: "workflow/rules/resources.smk"
if study.config.images:
    include: "workflow/rules/design.smk"
    include: "workflow/rules/images.smk"
if study.config.table:
    include: "workflow/rules/table.smk"
include: "workflow/rules/labels.smk"
include: "workflow/rules/explore.smk"
include: "workflow/rules/learn.smk"
include: "workflow/rules/gates.smk"
include: "workflow/rules/time_lapse.smk"
include: "workflow/rules/screen.smk"
include: "workflow/rules/export.smk"
include: "workflow/rules/pages.smk"
include: "workflow/rules/targets.smk"


rule all:
    input:
        context.get_target_trigger,
        [TARGETS[step] for step in study.steps],
    output:
        touch(".medml/targets/all"),
    default_target: True
    localrule: True


onstart:
    context.handle_start(workflow)


onsuccess:
    context.handle_success()


onerror:
    context.handle_error()
