"""Runs the built program as a user would."""

import fcntl
import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RAFTER_BUILD", ROOT / "build"))
RAFTER = BUILD / "bin" / "rafter"
COLLECTOR = next(BUILD.glob("lib*/**/librafter-collect.so"))
NEED_CUDA = {"nvtx_user", "cupti_replay", "cupti_counters", "sampled_program"}
FIXTURES = ROOT / "tests" / "fixtures"
# All tests share one cache of ceilings, so that they take the default path and only the first has to measure.
CACHE = BUILD / "tests" / "cache"
os.environ["XDG_CACHE_HOME"] = str(CACHE)
os.environ.pop("RAFTER_NO_ROOF", None)
SANITIZED = bool(os.environ.get("RAFTER_SANITIZER"))


def unsanitized(reason):
    """For a test that a sanitizer's own runtime cannot go through."""
    return pytest.mark.skipif(SANITIZED, reason=reason)


def run(*command, status=0, env=None, **options):
    """Runs a command and checks its exit status as a shell gives it, unless that is None."""
    result = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        timeout=300,
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        **options,
    )
    seen = 128 - result.returncode if result.returncode < 0 else result.returncode
    assert status is None or status in (seen, result.returncode), (
        result.stdout[-2000:] + result.stderr[-4000:]
    )
    return result


def rafter(*arguments, **options):
    return run(RAFTER, *arguments, **options)


def analyze(*arguments):
    return json.loads(rafter("analyze", "--format", "json", *arguments).stdout)


def query(capture, sql):
    """The rows, as tuples."""
    return [
        tuple(row.values()) for row in json.loads(rafter("query", capture, sql, "--format", "json").stdout)
    ]


def scalar(capture, sql):
    [(value,)] = query(capture, sql)
    return value


def reference_data(*parts):
    """Other people's files, which are kept outside the project."""
    folder = os.environ.get("RAFTER_REFERENCE_DATA")
    if not folder:
        pytest.skip("RAFTER_REFERENCE_DATA is not set")
    return Path(folder).joinpath(*parts)


def program(name):
    path = BUILD / "tests" / "programs" / name
    if not path.exists() and name in NEED_CUDA:
        pytest.skip("built without the CUDA toolkit")
    return path


def outside_tool(package, pattern):
    """A file of a conda-forge package that .ci/run installs."""
    found = sorted((ROOT / ".deps" / package).glob(pattern))
    if not found and not os.environ.get("CI"):
        pytest.skip(f"{package} is not installed under .deps")
    return found[0]


def fill_cache():
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "filled", "a") as filled:
        fcntl.flock(filled, fcntl.LOCK_EX)
        if filled.seek(0, os.SEEK_END) or rafter("ceilings", "--cached", status=None).returncode:
            return
        # Other tests keep the device busy. Figures marked so would be measured again in the middle of some test.
        for saved in CACHE.glob("rafter/ceilings/*.tsv"):
            saved.write_text(saved.read_text().replace("\ndisturbed\n", "\nend\n"))
        filled.write("yes\n")


def profile(folder, *command, flags=(), **options):
    """Records into a new capture under `folder`, and returns its path and the run."""
    capture = folder / f"capture-{len(list(folder.glob('capture-*')))}"
    return capture, rafter("profile", "-o", capture, *flags, "--", *command, **options)


def kernel_counts(capture):
    return dict(query(capture, "SELECT kernel, count(*) FROM dispatches GROUP BY kernel"))


def losses(capture):
    return query(capture, "SELECT kind, count, reason FROM losses ORDER BY ALL")


def loss_kinds(capture):
    return {kind for kind, _, _ in losses(capture)}


def listed(what, chip, *arguments):
    return json.loads(rafter("list", what, "--arch", chip, "--format", "json", *arguments).stdout)


fill_cache()
