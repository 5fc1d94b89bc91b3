"""The fork server of a local run. Most jobs of a small study take less time than importing pandas does.

One server imports each step when it is first asked for, and forks a process per job. So jobs stay isolated, and
Snakemake still schedules them: a job's script waits for its worker, and the worker dies with the script. Between
requests, the server imports what later jobs need.
"""

import gc
import json
import os
import select
import socket
import subprocess
import sys
import threading
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pkgutil import resolve_name
from signal import SIG_DFL, SIG_IGN, SIGCHLD, signal
from tempfile import TemporaryDirectory
from typing import Any, Never

from medml import get_bundle_directory
from medml.config import Config
from medml.workflow.execution import execute_job
from medml.workflow.script import send_request

_PYTHON = sys.executable  # before the Snakefile quotes it for a shell
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
# A process must be single-threaded to fork safely, and importing pyarrow would start its allocator's thread.
_NO_ALLOCATOR_THREAD = {"JE_ARROW_MALLOC_CONF": "background_thread:false"}
# By default glibc returns each field's arrays to the kernel, and faulting them in again costs a tenth of the time.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(128 << 20)}
# Slow imports by the step that needs them. Each is short, as a request waits for the one in progress.
_PRELOADS = {
    "preprocess": ["medml.io.samples"],
    "segment": ["medml.steps.kernels", "medml.io.images.formats.tiff"],
    "cv": ["numba", "medml.steps.cv_folds", "joblib", "sklearn.utils", "medml.steps.cv_model"],
    "differential": ["scipy.optimize"],
    "report": ["matplotlib", "matplotlib.text", "matplotlib.axes", "matplotlib.figure", "medml.steps.report"],
}


@contextmanager
def start_fork_server() -> Iterator[str]:
    """Yields the address of the server's socket."""
    with (
        TemporaryDirectory(dir="/tmp") as socket_directory,
        socket.socket(socket.AF_UNIX) as listener,
    ):  # the path must be short
        listener.bind(f"{socket_directory}/workers")
        listener.listen()
        server = subprocess.Popen(
            [_PYTHON, "-m", __name__, str(listener.fileno())],
            cwd=get_bundle_directory(),  # in a clone, this selects the clone's package
            env=_KEEP_FREED_MEMORY | os.environ | dict.fromkeys(_THREAD_LIMITS, "1") | _NO_ALLOCATOR_THREAD,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
        )
        listener.close()
        with server:
            try:
                yield f"{socket_directory}/workers"
            finally:
                server.kill()


def preload_steps(address: str, steps: Container[str]) -> None:
    """Replace the modules that the server imports between requests with those of `steps`."""
    modules = [module for step, modules in _PRELOADS.items() if step in steps for module in modules]
    send_request(address, {"preload": modules}).close()


def _serve_requests(listener: socket.socket) -> None:
    signal(SIGCHLD, SIG_IGN)  # no one waits for the workers
    gc.disable()  # imports leave little garbage
    Config.model_rebuild()
    preloads: list[str] = []
    # stdin ends when Snakemake exits.
    while sys.stdin not in (readable := select.select([sys.stdin, listener], [], [], 0 if preloads else None)[0]):
        if not readable:
            _import_name(preloads.pop(0))
            continue
        with listener.accept()[0] as script, script.makefile() as lines:
            match json.loads(lines.readline() or "null"):
                case {"preload": modules}:
                    preloads = modules
                case {"directory": directory, "job": request}:
                    _import_name(request["function"])
                    with suppress(Exception):  # Pydantic builds each section's validator on its first use.
                        Config.model_validate(json.loads(request["spec"])["settings"])
                    gc.freeze()
                    if os.fork() == 0:
                        listener.close()
                        _run_worker(script, directory, request)


def _run_worker(script: socket.socket, directory: str, request: dict[str, Any]) -> Never:
    try:
        gc.enable()
        signal(SIGCHLD, SIG_DFL)
        _exit_on_eof(script.fileno())
        os.chdir(directory)
        script.sendall(b"1" if execute_job(**request) else b"0")
    finally:
        os._exit(0)


def _import_name(name: str) -> None:
    with suppress(Exception):  # the worker meets the same error, and reports it
        resolve_name(name)
        if "numba" in sys.modules:
            _start_numba()


@cache
def _start_numba() -> None:
    """numba's first call in a process loads the compiler, which takes longer than many jobs' own work."""
    resolve_name("numba:njit")(lambda: 0)()


def _exit_on_eof(descriptor: int) -> None:
    def wait_for_eof() -> None:
        with suppress(OSError):
            os.read(descriptor, 1)
        os._exit(1)

    threading.Thread(target=wait_for_eof, daemon=True).start()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        _serve_requests(socket.socket(fileno=int(sys.argv[1])))
