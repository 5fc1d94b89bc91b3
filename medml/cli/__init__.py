"""The `medml` command. Its imports are lazy, so that `--help` is instant."""

import atexit
import gc
import sys
from pathlib import Path
from typing import Annotated

import typer

import medml
from medml.errors import MedmlError
lazy from medml.cli.check import check_study
lazy from medml.cli.init import init_study
lazy from medml.cli.run import run_study
lazy from medml.workflow.demo import write_demo

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="The study's YAML file.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The output directory. Default: results beside the config.")
]
Cores = Annotated[int | None, typer.Option(min=1, help="Default: all that this process may use.")]


@app.callback(invoke_without_command=True)
def _print_version(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """From microscope images or a feature table to a cross-validated classifier, a hit list and one report."""
    if version:
        print(f"medml {medml.__version__}")


@app.command("demo")
def _run_demo(
    directory: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("demo"),
    cores: Cores = None,
    time_lapse: Annotated[bool, typer.Option("--time-lapse", help="Simulate movies, and track their cells.")] = False,
) -> None:
    """Write a simulated screen to DIR (default: demo) and run it."""
    raise typer.Exit(run_study(write_demo(directory, time_lapse), cores=cores))


@app.command("init")
def _init_study(path: Annotated[Path, typer.Argument(help="A directory of images, or a table.")]) -> None:
    """Inspect a directory or table and write a commented config.yaml."""
    init_study(path)


@app.command("check")
def _check_study(config: ConfigFile, out: Out = None) -> None:
    """List what was found, ignored and missing, and preview the segmentation."""
    check_study(config, out)


@app.command("run", context_settings={"ignore_unknown_options": True})
def _run_study(
    config: ConfigFile,
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[STEP]... [SNAKEMAKE FLAG]...", hidden=True)] = None,
    out: Out = None,
    cores: Cores = None,
    profile: Annotated[str | None, typer.Option(help="`slurm`, or a Snakemake profile of your own.")] = None,
    batch_size: Annotated[int | None, typer.Option(min=1, help="Fields per job. Results do not depend on it.")] = None,
) -> None:
    """Run a study. With STEPs (features, cv, ...), stop once their outputs exist. Other flags go to Snakemake."""
    raise typer.Exit(run_study(config, arguments or [], out, cores, profile, batch_size))


def main() -> None:
    gc.set_threshold(100_000)  # imports allocate many objects and free few
    atexit.register(gc.freeze)  # collecting the modules delays the exit
    try:
        app(prog_name="medml")
    except (MedmlError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, MedmlError) else 1)
