"""Install the project in .venv-check, and run every test and check.

Requires Python 3.14, and Rust 1.100 with rustfmt and clippy.
"""

from argparse import ArgumentParser

from environment import CHECK_ENVIRONMENT, LOCK_FILE, Environment


def main() -> None:
    ArgumentParser(description=__doc__).parse_args()
    environment = Environment(CHECK_ENVIRONMENT)
    environment.install("--no-deps", "--requirement", LOCK_FILE)

    environment.run("cargo", "fmt", "--check")
    environment.run_python("-m", "ruff", "check")
    environment.run_python("-m", "ruff", "format", "--check")

    print("\nBuilding the Rust core. The first build takes several minutes.")
    environment.install(
        "--no-index",  # Fails if the lock file lacks a requirement of pyproject.toml.
        "--no-build-isolation",
        "--config-settings=maturin.build-args=--locked --features=python,probes",
        "--editable=.[dask,faces,onnx,plot]",
        "--group=check",
    )
    # pytest would skip the tests of the probes if the build lacked them.
    environment.run_python("-c", "from belrs._core import probes")

    environment.run_python("-m", "mypy")
    clippy_options = ["--locked", "--all-targets", "--all-features"]
    environment.run("cargo", "clippy", *clippy_options, "--", "-D", "warnings")
    environment.run("cargo", "test", "--locked", "--features=probes")
    environment.run_python("-m", "pytest", "-n", "auto", "--dist", "loadfile")
    print("\nAll tests and checks passed.")


if __name__ == "__main__":
    main()
