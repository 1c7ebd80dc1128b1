"""Each way to install the package, with pip's own isolated builds, outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import venv
import zipfile
from importlib.metadata import version as version_of
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest

from manual.pages import ROOT, Page

# The real PyTorch is gigabytes, so it is borrowed, from behind all that was installed.
BORROW_PYTORCH = f"import sys; sys.path.append({sysconfig.get_path('purelib')!r})"
BUILD_NEEDS = {
    "CMakeLists.txt",
    "LICENSE",
    "README.md",
    "pyproject.toml",
    "include",
    "python",
    "src",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("package")


@pytest.fixture(scope="module")
def run(folder):
    """Runs a command that can see neither the checkout's package nor its environment."""
    path = [entry for entry in os.get_exec_path() if Path(entry) != Path(sys.executable).parent]
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables |= {"PATH": os.pathsep.join(path), "PIP_COMPILE": "0"}
    # pip builds under TMPDIR, and ccache then sees the same relative paths as in the checkout.
    variables |= {"TMPDIR": str(folder), "CCACHE_BASEDIR": str(folder), "CCACHE_NOHASHDIR": "1"}
    variables["UV_CACHE_DIR"] = str(folder / "uv")
    if shutil.which("ccache"):
        variables.setdefault("CMAKE_CXX_COMPILER_LAUNCHER", "ccache")

    def run(*command, fails=False):
        done = subprocess.run(
            command, cwd=folder, env=variables, capture_output=True, text=True, check=False
        )
        assert (done.returncode != 0) == fails, done.stdout + done.stderr
        return done.stderr if fails else done.stdout

    return run


@pytest.fixture(scope="module")
def sources(run):
    """The files that a commit of the working tree would hold."""
    names = run("git", "-C", ROOT, "ls-files", "--cached", "--others", "--exclude-standard", "-z")
    return {name for name in names.split("\0") if (ROOT / name).is_file()}


@pytest.fixture(scope="module")
def sdist(run, folder):
    run(sys.executable, "-m", "build", "--sdist", "--outdir", folder, ROOT)
    return next(folder.glob("strew-*.tar.gz"))


@pytest.fixture(scope="module")
def wheel(run, folder, sdist):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, sdist)
    return next(folder.glob("strew-*.whl"))


@pytest.fixture(scope="module")
def git_url(run, folder, sources):
    """A repository of the working tree, so that changes are tested before they are committed."""
    repository = folder / "repository"
    for name in sources:
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, repository / name)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email="]
    run(*git, "init")
    run(*git, "add", "--all")
    run(*git, "commit", "--no-gpg-sign", "--message", "Test")
    return f"git+{repository.as_uri()}"


@pytest.fixture(scope="module")
def checkout(git_url):
    return Path(url2pathname(urlparse(git_url).path))


def write_wheel(folder, name, version, requires=()):
    """Write a distribution that has only metadata."""
    info = f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        archive.writestr(
            f"{info}/METADATA", metadata + "".join(f"Requires-Dist: {r}\n" for r in requires)
        )
        archive.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr(f"{info}/RECORD", "")


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """Strangers' packages of both names, one that needs torch-scatter, and a small PyTorch."""
    folder = tmp_path_factory.mktemp("index")
    for version in (version_of("strew").partition("+")[0], "99"):
        write_wheel(folder, "strew", version)
    write_wheel(folder, "torch_scatter", "99")
    write_wheel(folder, "needs_torch_scatter", "1", ["torch-scatter>=2.1.2"])
    write_wheel(folder, "torch", "99")
    return folder


def test_the_sdist_holds_what_a_build_needs_and_no_more(sdist, sources):
    with tarfile.open(sdist) as archive:
        names = {member.name.partition("/")[2] for member in archive if member.isfile()}
    assert names == {name for name in sources if name.partition("/")[0] in BUILD_NEEDS} | {
        "PKG-INFO"
    }


def test_the_wheel_is_the_package_and_its_module_in_under_10_mb(wheel, sources):
    with zipfile.ZipFile(wheel) as archive:
        names = {entry.filename for entry in archive.infolist() if not entry.is_dir()}
    (module,) = (name for name in names if name.endswith(".so"))
    package = {name.removeprefix("python/") for name in sources if name.startswith("python/strew/")}
    assert {name for name in names if ".dist-info/" not in name} == package | {module}
    assert wheel.stat().st_size < 10_000_000


def test_the_wheel_declares_the_extras_for_users(wheel):
    with zipfile.ZipFile(wheel) as archive:
        name = next(name for name in archive.namelist() if name.endswith("/METADATA"))
        lines = archive.read(name).decode().splitlines()
    for extra in ("torch", "jax", "tensorflow", "onnx", "frameworks", "dask", "bench"):
        assert f"Provides-Extra: {extra}" in lines


@pytest.fixture(scope="module")
def tutorial(folder):
    """The tutorial as a doctest, which has nothing but the install until it imports PyTorch."""
    blocks = Page(ROOT / "docs" / "tutorial.md").blocks
    assert {block.language for block in blocks} == {"pycon"}
    before, line, after = "\n".join(block.text for block in blocks).partition(">>> import torch\n")
    assert before
    assert after
    path = folder / "tutorial.txt"
    path.write_text(f"{before}>>> {BORROW_PYTORCH}\n{line}{after}", encoding="utf-8")
    return path


@pytest.mark.parametrize("source", ["sdist", "wheel", "git_url"])
def test_an_install_runs_the_demo_and_the_tutorial(request, run, tutorial, tmp_path, source):
    venv.create(tmp_path, symlinks=True)
    python = tmp_path / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", request.getfixturevalue(source))
    assert run(python, "-c", "import strew; print(strew.__file__)").startswith(str(tmp_path))
    # The demo fails unless every thread count gives the serial loop's bits.
    assert "[10, 99, 12]" in run(tmp_path / "bin" / "strew", "demo")
    assert "No module named" in run(python, "-c", "import torch_scatter", fails=True)
    if source != "sdist":  # The wheel was built from it.
        run(python, "-m", "doctest", tutorial)


def installer(tool, python):
    if tool == "pip":
        return [sys.executable, "-m", "pip", "--python", python, "install"]
    return [sys.executable, "-m", "uv", "pip", "install", "--python", python]


@pytest.mark.parametrize(("tool", "source"), [("pip", "checkout"), ("uv", "git_url")])
def test_one_command_installs_a_torch_scatter_that_meets_a_requirement(
    request, run, index, tmp_path, tool, source
):
    root = request.getfixturevalue(source)
    both = (
        [root, root / "packages" / "torch-scatter"]
        if source == "checkout"
        else [
            f"strew @ {root}",
            f"torch-scatter @ {root}#subdirectory=packages/torch-scatter",
        ]
    )
    venv.create(tmp_path, symlinks=True)
    python = tmp_path / "bin" / "python"
    run(*installer(tool, python), "--find-links", index, *both)
    run(*installer(tool, python), "--find-links", index, "needs-torch-scatter")
    program = f"""
import importlib.metadata
print(importlib.metadata.version("torch-scatter"))
{BORROW_PYTORCH}
import strew, torch, torch_scatter
assert all(module.__file__.startswith(sys.prefix) for module in (strew, torch_scatter))
print(torch_scatter.scatter_max(torch.tensor([3, 8, 5]), torch.tensor([0, 0, 1]))[0].tolist())
"""
    assert run(python, "-c", program).splitlines() == ["2.1.2+strew", "[8, 5]"]


def test_torch_scatter_alone_takes_no_strangers_strew(run, index, checkout, tmp_path):
    venv.create(tmp_path, symlinks=True)
    command = [*installer("pip", tmp_path / "bin" / "python"), "--find-links", index]
    error = run(*command, checkout / "packages" / "torch-scatter", fails=True)
    assert "No matching distribution found for strew" in error
