"""The virtual environments in which the other scripts run their commands."""

import os
import subprocess
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LOCK_FILE = ROOT / "requirements-lock.txt"
# Both scripts build in this environment, because another interpreter path recompiles PyO3.
CHECK_ENVIRONMENT = ROOT / ".venv-check"


class Environment:
    """A virtual environment in `directory`, reused if it exists. A failed command exits."""

    def __init__(self, directory: Path, *, with_rust: bool = True) -> None:
        venv.create(directory, with_pip=True, symlinks=os.name != "nt")
        bin_directory = directory / ("Scripts" if os.name == "nt" else "bin")
        search_path = [str(bin_directory), *(os.get_exec_path() if with_rust else [])]
        self.python = bin_directory / "python"
        self._variables = os.environ | {
            "PATH": os.pathsep.join(search_path),
            "PYTHONPATH": "",
            # All builds share the compiled dependencies, which take minutes to compile.
            "CARGO_TARGET_DIR": os.environ.get("CARGO_TARGET_DIR", str(ROOT / "target")),
        }

    def run(self, *command: str | Path, cwd: Path = ROOT) -> None:
        command_line = " ".join(map(str, command))
        print(f"\n$ {command_line}", flush=True)
        if subprocess.run(command, cwd=cwd, env=self._variables).returncode:
            raise SystemExit(f"Failed: {command_line}")

    def run_python(self, *arguments: str | Path, cwd: Path = ROOT) -> None:
        self.run(self.python, *arguments, cwd=cwd)

    def install(self, *arguments: str | Path) -> None:
        """Run `pip install`, constrained to the versions in the lock file."""
        options = ["--quiet", "--no-compile", "--constraint", LOCK_FILE]
        self.run_python("-m", "pip", "install", *options, *arguments)
