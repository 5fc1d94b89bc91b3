"""Runs on mocked Lustre and SMB mounts, without a home directory, and without Snakemake's metadata."""

import os
import shutil
import socket
import subprocess
import sys

import pandas as pd
import pytest

from tests import studies

WITHOUT_FLOCK = """
import errno, fcntl
def flock(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")
fcntl.flock = flock
"""
# SMB makes locks mandatory: a locked file cannot be read or written through another descriptor.
MANDATORY_LOCKS = """
import errno, fcntl, os, sys
locked_paths, original_flock = set(), fcntl.flock
def flock(file, operation):
    original_flock(file, operation)
    if operation & fcntl.LOCK_EX:
        locked_paths.add(os.readlink(f"/proc/self/fd/{file if isinstance(file, int) else file.fileno()}"))
def reject_open(event, arguments):
    if event == "open" and str(arguments[0]) in locked_paths:
        raise OSError(errno.EACCES, "Permission denied")
fcntl.flock = flock
sys.addaudithook(reject_open)
"""


@pytest.fixture
def config(tmp_path):
    return studies.write_table_study(tmp_path / "study")


def read_feature_names(config):
    return list(pd.read_parquet(config.parent / "results/features").select_dtypes("number"))


@pytest.mark.parametrize("mock", [WITHOUT_FLOCK, MANDATORY_LOCKS], ids=["lustre", "smb"])
def test_network_file_system(config, medml, tmp_path, mock):
    medml("run", config, "features", env=studies.create_patched_environment(tmp_path, mock))
    assert read_feature_names(config) == ["width", "glow", "grain"]


def test_live_run_is_detected_without_flock(config, medml, tmp_path):
    (config.parent / "results/.medml").mkdir(parents=True)
    (config.parent / "results/.medml/run.lock").write_text(f"{socket.gethostname()} {os.getpid()}\n")
    environment = studies.create_patched_environment(tmp_path, WITHOUT_FLOCK)
    assert "Another run is using" in medml("run", config, status=2, env=environment).stderr


@pytest.fixture
def homeless_environment(tmp_path):
    """The home is below a regular file, so that not even root can create it."""
    (tmp_path / "file").touch()
    variables = {name: value for name, value in os.environ.items() if name not in ("XDG_CACHE_HOME", "NUMBA_CACHE_DIR")}
    return variables | {"HOME": str(tmp_path / "file/home"), "TMPDIR": str(tmp_path)}


def test_account_without_a_home(config, medml, homeless_environment):
    medml("run", config, "features", env=homeless_environment)
    assert read_feature_names(config) == ["width", "glow", "grain"]


def test_numba_caches_a_read_only_module_without_a_home(homeless_environment, tmp_path):
    (tmp_path / "__pycache__").touch()  # a file here blocks numba's cache as a read-only install does
    (tmp_path / "kernel.py").write_text("import medml, numba\n@numba.njit(cache=True)\ndef f(): return 1\nf()\n")
    subprocess.run([sys.executable, tmp_path / "kernel.py"], env=homeless_environment, check=True)
    assert list(tmp_path.glob("medml-cache-*/numba/**/*.nbi"))


@pytest.mark.parametrize("flags", [[], ["--persistence-backend", "db"]], ids=["files", "database"])
def test_cache_is_exact_without_snakemake_metadata(config, medml, flags):
    path = config.parent / "results/features/table.parquet"
    medml("run", config, "features", *flags)
    modification_time = path.stat().st_mtime_ns
    medml("run", config, "features", *flags)
    assert path.stat().st_mtime_ns == modification_time
    shutil.rmtree(config.parent / "results/.snakemake")
    medml("run", studies.update_config(config, {"table.metadata": "grain"}), "features", *flags)
    assert read_feature_names(config) == ["width", "glow"]
