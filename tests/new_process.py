"""Runs Python in a subprocess with a headless Matplotlib backend."""

import os
import subprocess
import sys


def run_python(*arguments, directory):
    """Returns the process's stdout, and asserts that its exit code is 0."""
    process = subprocess.run(
        [sys.executable, *arguments],
        cwd=directory,
        env=os.environ | {"MPLBACKEND": "agg"},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    assert process.returncode == 0, process.stderr
    return process.stdout
