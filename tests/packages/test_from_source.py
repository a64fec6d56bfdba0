"""Builds with the system's compiler and libraries."""

import base64
import hashlib
import json
import os
import re
import shutil

from installed import PLAIN, ROOT, check_tree, dynamic, install_deb, run

JOBS = os.environ.get("JOBS", os.cpu_count())


def emptied(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


def test_a_clone_builds_and_makes_a_deb(work, tmp_path):
    clone = emptied(work / "clone")
    run("git", "clone", "--depth=1", ROOT.as_uri(), clone)
    run("scripts/install-deps", cwd=clone)
    run("cmake", "--preset", "default", "-DRAFTER_TESTS=OFF", cwd=clone)
    run("cmake", "--build", "--preset", "default", "--parallel", JOBS, cwd=clone)
    run("cmake", "--install", "build", "--prefix", tmp_path / "before", cwd=clone)
    run("cpack", "--config", "build/CPackConfig.cmake", "-G", "DEB", "-B", tmp_path, cwd=clone)
    shutil.rmtree(clone)

    shutil.move(tmp_path / "before", tmp_path / "after")
    check_tree(tmp_path / "after", emptied(tmp_path / "moved"))
    [deb] = tmp_path.glob("*.deb")
    assert "libsqlite3-0" in run("dpkg-deb", "--field", deb, "Depends")
    check_tree(install_deb(deb, tmp_path), tmp_path)


def test_a_packager_needs_no_network_node_git_or_cuda(work, tmp_path):
    source = emptied(work / "packager")
    tarball = run(ROOT / "scripts/source-tarball", tmp_path).strip()
    run("tar", "-xf", tarball, "-C", source, "--strip-components=1")
    # As a distribution's own DuckDB would be.
    duckdb = shutil.copytree(ROOT / ".deps/duckdb", emptied(work / "duckdb"), dirs_exist_ok=True)

    offline = ["bwrap", "--unshare-net", "--dev-bind", "/", "/", "--chdir", source]
    for tool in filter(None, map(shutil.which, ["node", "git"])):
        offline += ["--ro-bind", "/dev/null", os.path.realpath(tool)]
    if os.path.exists("/usr/local/cuda"):
        offline += ["--tmpfs", os.path.realpath("/usr/local/cuda")]
    settings = {
        "RAFTER_TESTS": "OFF",
        "RAFTER_CUDA": "OFF",
        "RAFTER_UNITY": "OFF",
        "CMAKE_PREFIX_PATH": duckdb,
        "CMAKE_INSTALL_PREFIX": "/opt/tools",
        "CMAKE_INSTALL_BINDIR": "libexec/rafter",
        "CMAKE_INSTALL_LIBDIR": "/opt/tools/lib64",
    }
    run(*offline, "cmake", "--preset", "default", *(f"-D{name}={value}" for name, value in settings.items()))
    run(*offline, "cmake", "--build", "build", "--parallel", JOBS)
    run(*offline, "env", f"DESTDIR={tmp_path}", "cmake", "--install", "build")
    shutil.rmtree(source)

    prefix = tmp_path / "opt/tools"
    assert not list(prefix.rglob("libduckdb*")) and (prefix / "lib64/rafter/librafter-collect.so").exists()
    assert not [
        name for name in dynamic(prefix / "libexec/rafter/rafter", "NEEDED") if name.startswith("libcu")
    ]
    check_tree(prefix, tmp_path, bindir="libexec/rafter")


def test_the_header_installs_alone(tmp_path):
    run("cmake", "-S", ROOT, "-B", tmp_path / "build", "-DRAFTER_PROFILER=OFF")
    run("cmake", "--install", tmp_path / "build", "--prefix", tmp_path / "prefix")
    assert {folder.name for folder in (tmp_path / "prefix").iterdir()} == {"include", "share"}
    assert (tmp_path / "prefix/include/rafter/rafter.h").exists()


def test_the_nix_file_parses_and_evaluates(tmp_path):
    nix = ["nix-instantiate", "--store", tmp_path / "store"]
    run(*nix, "--parse", ROOT / "packaging/rafter.nix", env=PLAIN)

    def evaluated(cuda):
        arguments = ["--arg", "cudaSupport", cuda, ROOT / "tests/packages/stand_in_nixpkgs.nix"]
        return json.loads(run(*nix, "--eval", "--strict", "--json", *arguments, env=PLAIN))

    free = evaluated("false")
    assert f"project(Rafter VERSION {free['version']} " in (ROOT / "CMakeLists.txt").read_text()
    assert "-DRAFTER_CUDA=OFF" in free["cmakeFlags"] and "cuda" not in str(free["buildInputs"])
    assert "rafter-sampler" in free["postFixup"] and "driver" in free["postFixup"]
    assert "cuda_cupti" in evaluated("true")["buildInputs"]

    # The checksum that Nix will hold the download to is that of the file that it will get.
    archive, checksum = re.search(r"(preact-\S+\.tgz):sha512-(\S+)", free["postPatch"]).groups()
    run("npm", "pack", "--silent", archive.replace("-", "@").removesuffix(".tgz"), cwd=tmp_path)
    assert hashlib.sha512((tmp_path / archive).read_bytes()).digest() == base64.b64decode(checksum)
