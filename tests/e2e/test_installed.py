"""Installed outside the checkout, with no config and no accounts."""

import os
import shutil
import site
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.support.crew import ROOT
from tests.support.marks import need


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def as_wheel(source, folder):
    run(
        find_uv_bin(),
        "build",
        "--wheel",
        "--no-build-isolation",
        "--offline",
        "--python",
        sys.executable,
        "-o",
        folder,
        source,
    )
    return next(folder.glob("*.whl"))


def as_git_url(source, folder):
    need(shutil.which("git"), "git")
    for arguments in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "."],
    ):
        run("git", *arguments, cwd=source)
    return f"git+file://{source}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_an_installed_crewline_does_the_job_with_no_set_up(tmp_path, package):
    source, target, home = tmp_path / "source", tmp_path / "installed", tmp_path / "home"
    for name in ("bot", "agents", "router"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--target", target]
    run(sys.executable, "-m", "pip", "install", *options, package(source, tmp_path / "dist"))
    shutil.rmtree(source)
    home.mkdir()
    # -S keeps the checkout's own editable install off the path; only the dependencies are borrowed.
    environment = {
        "HOME": str(home),
        "PATH": os.environ["PATH"],
        "PYTHONPATH": os.pathsep.join([str(target), *site.getsitepackages()]),
    }
    typed = "/run health\n/task write a poem\n/tasks\n"
    output = run(sys.executable, "-S", target / "bin" / "crewline", "chat", input=typed, cwd=home, env=environment)
    for said in ("Disk:", "Memory:", "Load:", "ANTHROPIC_API_KEY", "[x] #1 health", "[ ] #2 write a poem"):
        assert said in output
    shipped = {path.relative_to(target) for path in target.rglob("*")}
    wanted = [
        path for name in ("bot", "agents", "router") for path in (ROOT / name).rglob("*.*") if path.suffix != ".pyc"
    ]
    assert [path for path in wanted if path.relative_to(ROOT) not in shipped] == []
