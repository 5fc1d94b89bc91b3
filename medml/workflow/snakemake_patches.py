"""The changes to Snakemake (9.27) and its Slurm plugin (2.8) that no public interface offers."""

import shlex
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError
from snakemake.io import _IOFile
from snakemake.script import PythonScript

from medml import get_bundle_directory
from medml.io.layouts.listing import OUTPUT_NAMES
from medml.workflow.script import uses_fork_server

# A job that Slurm requeues is PREEMPTED only briefly. One that Slurm cancels stays so, and the plugin keeps waiting.
MAX_PREEMPTED_POLLS = 3


def patch_output_removal(output_directory: Path, on_request: Callable[[], None]) -> None:
    """Call `on_request` where Snakemake would delete a result, as it cannot tell whether the content is the user's."""
    results = [output_directory / name for name in OUTPUT_NAMES if name != "logs"]
    remove = _IOFile.remove

    async def remove_file(file: Any, *args: Any, **kwargs: Any) -> None:
        if any(map(Path(file).absolute().is_relative_to, results)):
            on_request()
        else:
            await remove(file, *args, **kwargs)

    _IOFile.remove = remove_file


def patch_script_evaluation() -> None:
    """Evaluate a script of medml in Snakemake's thread if it only waits for the fork server.

    Snakemake would start a shell and an interpreter that imports Snakemake, which takes longer than most small jobs.
    """
    evaluate, scripts = PythonScript.evaluate, get_bundle_directory() / "workflow" / "scripts"

    def evaluate_script(script: Any, edit: bool = False) -> None:
        if not (uses_fork_server(script) and script.is_local and Path(script.local_path).resolve().parent == scripts):
            evaluate(script, edit)
            return
        try:
            exec(script.source, {"snakemake": script})  # `script` has the attributes that `run_step` reads
        except SystemExit as request:
            if request.code:
                raise WorkflowError(f"The job failed. Its log is {script.log[0]}.") from None

    PythonScript.evaluate = evaluate_script


def patch_rate_limiter(workflow: Any) -> None:
    """Remove the default limit from a local run. Its timers use CPU and delay the exit, and no flag removes it."""
    limiter = workflow.scheduler.job_rate_limiter
    if workflow.local_exec and limiter and limiter.max_jobs >= 100 * limiter.timespan:
        workflow.scheduler.job_rate_limiter = None


def patch_executable() -> None:
    """Snakemake puts this path into shell commands unquoted."""
    if Path(sys.executable).exists():
        sys.executable = shlex.quote(sys.executable)


def patch_status_query() -> None:
    """Make the Slurm plugin treat "CANCELLED by 1000", and a lasting "PREEMPTED", as failures."""
    plugin: Any = sys.modules.get("snakemake_executor_plugin_slurm")
    if not (query := getattr(plugin, "query_job_status", None)):
        return
    preempted_polls: Counter[str] = Counter()

    def normalize_state(job: str, state: str) -> str:
        preempted_polls[job] = preempted_polls[job] + 1 if state == "PREEMPTED" else 0
        return "FAILED" if preempted_polls[job] >= MAX_PREEMPTED_POLLS else state.partition(" ")[0]

    async def query_job_status(*args: Any, **kwargs: Any) -> tuple[dict[str, str] | None, float | None]:
        states, seconds = await query(*args, **kwargs)
        return states and {job: normalize_state(job, state) for job, state in states.items()}, seconds

    plugin.query_job_status = query_job_status
