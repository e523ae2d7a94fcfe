"""Build an sdist and a wheel in dist/, and test them in clean environments. Uploads nothing."""

import shutil
import sys
from argparse import ArgumentParser
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from environment import CHECK_ENVIRONMENT, LOCK_FILE, ROOT, Environment

DIST = ROOT / "dist"


@contextmanager
def create_temporary_environment(*, with_rust: bool) -> Generator[tuple[Environment, Path]]:
    with TemporaryDirectory(prefix="belrs-") as directory:
        yield Environment(Path(directory, "venv"), with_rust=with_rust), Path(directory)


def build_distributions() -> tuple[Path, Path]:
    shutil.rmtree(DIST, ignore_errors=True)
    environment = Environment(CHECK_ENVIRONMENT)
    environment.install("maturin")
    environment.run_python("-m", "maturin", "sdist", "--out", DIST)
    build_options = ["--release", "--locked", "--interpreter", environment.python]
    environment.run_python("-m", "maturin", "build", *build_options, "--out", DIST)
    (sdist,), (wheel,) = DIST.glob("*.tar.gz"), DIST.glob("*.whl")
    expected_tags = "-cp314-abi3-manylinux" if sys.platform == "linux" else "-cp314-abi3-"
    if expected_tags not in wheel.name:
        raise SystemExit(f"{wheel.name} is not portable: its name lacks {expected_tags}")
    return sdist, wheel


def run_quick_start(environment: Environment, directory: Path) -> None:
    script = shutil.copy(ROOT / "examples" / "quickstart.py", directory)
    environment.run_python(script, cwd=directory)


def check_wheel(wheel: Path) -> None:
    with create_temporary_environment(with_rust=False) as (environment, directory):
        environment.install("--only-binary", ":all:", wheel)
        environment.run_python("-c", "from belrs import _core; assert not hasattr(_core, 'probes')")
        run_quick_start(environment, directory)


def check_source_install(source: str | Path) -> None:
    # Cargo compares modification times, so it could reuse the build of another copy of the crate.
    clean_command = ["cargo", "clean", "--release", "--package", "belrs"]
    with create_temporary_environment(with_rust=True) as (environment, directory):
        environment.install("pip")  # The bundled version may lack --build-constraint.
        environment.run(*clean_command)
        try:
            environment.install("--no-cache-dir", "--build-constraint", LOCK_FILE, source)
        finally:
            environment.run(*clean_command)
        run_quick_start(environment, directory)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "--from-source",
        action="store_true",
        help="also install from the sdist, and from the last commit by a git URL",
    )
    options = parser.parse_args()
    sdist, wheel = build_distributions()
    check_wheel(wheel)
    if options.from_source:
        check_source_install(sdist)
        check_source_install(f"git+{ROOT.as_uri()}")
    print(f"\nReady in dist/: {sdist.name} and {wheel.name}")


if __name__ == "__main__":
    main()
