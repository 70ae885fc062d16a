"""The package works outside the checkout, with only its declared dependencies and with no Node."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SMOKE_TEST = """
import clamix_widgets as cw
explorer = cw.explore(cw.datasets.load_cars())
assert "export default" in explorer.selector._overlay._esm
explorer.to_html("report.html")
for suffix in ("xlsx", "pdf", "csv"):
    cw.write_report(explorer.profile, f"report.{suffix}")
print(len(cw.read_table("report.csv")), cw.__file__)
"""


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """A directory with a repository of the project's files, a new environment, and git as the only program."""
    workspace = tmp_path_factory.mktemp("install")
    for name in ("clamix_widgets", "js"):
        shutil.copytree(
            ROOT / name, workspace / "source" / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, workspace / "source")
    git = [
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=false",
    ]
    for command in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        subprocess.run([*git, *command], cwd=workspace / "source", check=True, capture_output=True)
    venv.create(workspace / "env", with_pip=True)
    (workspace / "env/bin/git").symlink_to(shutil.which("git"))
    return workspace


def run_command(workspace, *arguments):
    environment = os.environ | {"PATH": str(workspace / "env/bin"), "PYTHONPATH": ""}
    process = subprocess.run(arguments, cwd=workspace, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout


def install_and_smoke_test(workspace, *requirement):
    run_command(workspace, "pip", "uninstall", "--yes", "clamix-widgets")
    run_command(workspace, "pip", "install", "--no-compile", *requirement)
    rows, location = run_command(workspace, "python", "-c", SMOKE_TEST).split(maxsplit=1)
    assert rows == "205"
    assert "describe" in run_command(workspace, "clamix-widgets", "--help")
    return Path(location.strip())


def test_a_wheel_built_from_the_sdist(workspace):
    run_command(workspace, sys.executable, "-m", "build", "--outdir", "dist", "source")
    (wheel,) = (workspace / "dist").glob("*-py3-none-any.whl")
    assert install_and_smoke_test(workspace, wheel).is_relative_to(workspace / "env")


def test_a_git_url(workspace):
    assert install_and_smoke_test(workspace, f"git+{(workspace / 'source').as_uri()}").is_relative_to(
        workspace / "env"
    )


def test_an_editable_install(workspace):
    assert install_and_smoke_test(workspace, "--editable", "./source").is_relative_to(workspace / "source")


def test_a_profile_needs_no_heavy_import():
    code = (
        "import sys, clamix_widgets as cw; cw.ClusterProfile(cw.datasets.load_cars(), 'make').describe('bmw')"
    )
    loaded_modules = subprocess.check_output(
        [sys.executable, "-c", f"{code}; print(*sys.modules)"], text=True
    ).split()
    assert not {"sklearn", "matplotlib", "ipywidgets", "scipy.stats"} & set(loaded_modules)
