"""The fork server is single-threaded, and so is each job."""

import json
import os
import subprocess
import sys

import pytest

from medml.workflow.fork_server import preload_steps, start_fork_server
from medml.workflow.script import SOCKET_VARIABLE

SCRIPT = """
from types import SimpleNamespace
from medml.workflow.script import run_step
spec = '{"step": "probe", "settings": {}, "fingerprints": {}, "signatures": [], "params": {}}'
job = SimpleNamespace(params=SimpleNamespace(spec=spec), log=["logs/probe.log"], input={}, output={"json": "out.json"})
job.threads = 1
run_step("probe:step", job)
"""


@pytest.fixture
def evaluate_in_job(tmp_path, monkeypatch):
    def evaluate_expression(modules, expression, steps=()):
        step = f"def step(inputs, outputs, config):\n    outputs['json'].write_text(json.dumps({expression}))\n"
        (tmp_path / "probe.py").write_text(f"import json, {modules}\n{step}")
        (tmp_path / "logs").mkdir()
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        with start_fork_server() as address:
            preload_steps(address, steps)
            variables = {SOCKET_VARIABLE: address}
            for _ in range(100):  # an expression is None until the server has preloaded a module
                subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=os.environ | variables, check=True)
                if (value := json.loads((tmp_path / "out.json").read_text())) is not None:
                    break
        return value

    return evaluate_expression


def test_thread_pools_have_one_thread_regardless_of_the_environment(evaluate_in_job, monkeypatch):
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        monkeypatch.setenv(name, "8")
    expression = "[cv2.getNumThreads(), *(pool['num_threads'] for pool in threadpoolctl.threadpool_info())]"
    thread_counts = evaluate_in_job("cv2, sklearn.svm, threadpoolctl", expression)
    assert len(thread_counts) > 1
    assert set(thread_counts) == {1}


def test_server_is_single_threaded_after_importing_steps(evaluate_in_job, monkeypatch):
    monkeypatch.setenv("PYTHONWARNINGS", "error::DeprecationWarning")
    modules = "os, medml.steps.features, medml.steps.cv_model, medml.steps.report, medml.io.images.formats.tiff"
    assert evaluate_in_job(modules, "len(os.listdir(f'/proc/{os.getppid()}/task'))") == 1


def test_server_preloads_only_the_given_steps(evaluate_in_job):
    expression = "'sklearn' in sys.modules if 'medml.steps.report' in sys.modules else None"
    assert evaluate_in_job("sys", expression, steps=["report"]) is False
