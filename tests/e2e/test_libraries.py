"""What Rafter's libraries bring into a program: their entry points, and nothing but the C library."""

import re

import pytest
from harness import COLLECTOR, run, unsanitized

pytestmark = unsanitized("the sanitizer adds its own")

ENTRY_POINTS = {
    "librafter-collect.so": r"rafter_\w+|InitializeInjection(Nvtx2|NvtxExtension)?|kokkosp_\w+"
    r"|cl(GetLayerInfo|InitLayer\w*|DeinitLayer)",
    "librafter-preload.so": r"(cl|cupti|roctx)[A-Z]\w+|dlsym|f?exec[lv]\w*|posix_spawnp?|system|popen|_[eE]xit"
    r"|dlclose|rafter_(unloads|exit_handler|thread_room|preloaded_backend_v1)|__asan_default_options"
    r"|_ZN3c1027report(MemoryUsage|OutOfMemory)ToProfiler\w+",
}
LIBRARIES = sorted(path.name for path in COLLECTOR.parent.glob("librafter-*.so"))


def symbols(library, which):
    return {
        line.split()[-1] for line in run("nm", "-D", which, COLLECTOR.parent / library).stdout.splitlines()
    }


@pytest.mark.parametrize("library", LIBRARIES)
def test_only_entry_points_are_exported(library):
    exported = symbols(library, "--defined-only")
    assert exported
    assert [name for name in exported if not re.fullmatch(ENTRY_POINTS[library], name)] == []


def test_each_collector_has_its_entry_point():
    wanted = {
        "rafter_backend_v1",
        "InitializeInjection",
        "InitializeInjectionNvtx2",
        "clInitLayer",
        "clGetLayerInfo",
    }
    assert wanted <= symbols(COLLECTOR.name, "--defined-only")


@pytest.mark.parametrize("library", LIBRARIES)
def test_only_the_c_library_is_needed(library):
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", COLLECTOR.parent / library).stdout)
    assert [name for name in needed if not re.match(r"lib(c|m|dl|pthread|rt)\.|ld-", name)] == []
    assert not any(re.match(r"cl[A-Z]|cu(da|pti)?[A-Z]|roctx|nvml", name) for name in symbols(library, "-u"))
