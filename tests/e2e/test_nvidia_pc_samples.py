"""`--pc-sampling` on the stand-in GPU, with real cubins that the real CUPTI and nvdisasm read."""

import re
import shlex
import subprocess
import uuid
from pathlib import Path

import pytest
from fake_gpu import APP, ENV, TWO_PASSES, figures, needs_cupti
from harness import (
    BUILD,
    ROOT,
    analyze,
    kernel_counts,
    losses,
    outside_tool,
    profile,
    query,
    run,
    scalar,
    unsanitized,
)

pytestmark = needs_cupti
SOURCE = ROOT / "tests" / "programs" / "sampled_kernels.cu"
CUBIN = BUILD / "tests" / "programs" / "with_lines.cubin"
GATHER, NAME = "_Z6gatherPKfPf", "gather(float const*, float*)"
LAUNCH = f"launch('{GATHER}')"
# The program holds this as another process would.
LOCK = """
import socket
def lock(name):
    holder = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    holder.bind('\\0' + name + '00' + os.environ['FAKE_UUID'].encode().hex())
    return holder
"""


def nvdisasm():
    return outside_tool("cuda-nvdisasm", "bin/nvdisasm")


def line(comment):
    return next(
        at for at, text in enumerate(SOURCE.read_text().splitlines(), 1) if text.endswith(f"// {comment}")
    )


@pytest.fixture(scope="module")
def places():
    """The symbol and the offset of the first instruction of each kind in each kernel."""
    symbols = {
        row[-1]: row[0] for row in map(str.split, run("readelf", "-sW", CUBIN).stdout.splitlines()) if row
    }
    found = {}
    for section in run(nvdisasm(), "-c", CUBIN).stdout.split("\n.text.")[1:]:
        kernel = section.partition(":")[0]
        for offset, mnemonic in re.findall(r"/\*(\w{4})\*/\s+(?:@\S+ )?(\w+)", section):
            found.setdefault((kernel, mnemonic), (kernel, int(symbols[kernel][:-1]), int(offset, 16)))
    return found


@pytest.fixture
def play(tmp_path, places):
    samples = [
        (*places[GATHER, "FADD"], "long_scoreboard", 70),
        (*places[GATHER, "FADD"], "selected", 5),
        (*places[GATHER, "BAR"], "barrier", 20),
        (*places[GATHER, "STG"], "short_scoreboard", 5),
        (*places["root", "MUFU"], "short_scoreboard", 9),
    ]

    def play(
        *steps, flags="--pc-sampling", cubin=CUBIN, disassembler=None, status=0, launcher=(), **settings
    ):
        env = {
            **ENV,
            "RAFTER_NVDISASM": disassembler or nvdisasm(),
            "FAKE_UUID": uuid.uuid4().hex[:15],
            **{f"FAKE_{name.upper()}": value for name, value in settings.items()},
        }
        command = [*launcher, *APP, f"stalls({str(cubin)!r}, *{samples})", *steps]
        words = shlex.split(flags if "--roof-only" in flags else f"--no-roof {flags}")
        return profile(tmp_path, *command, flags=words, env=env, status=status)[0]

    return play


def total(capture):
    return scalar(capture, "SELECT coalesce(sum(samples), 0)::BIGINT FROM pc_samples")


def reasons(capture):
    return " ".join(reason for kind, _, reason in losses(capture) if kind == "samples-lost")


def test_lines_instructions_and_stalls(play):
    # More addresses than one fetch holds, and a CUPTI that gives its totals unasked.
    capture = play(f"for _ in range(1100): {LAUNCH}", "launch('root')", quirks="all-reasons")
    assert losses(capture) == [] and kernel_counts(capture) == {NAME: 1100, "root": 1}
    assert scalar(capture, "SELECT count(*) FROM calls WHERE name LIKE '%Synchronize'") == 0
    report = analyze(capture)
    rows = [row for row in report["kernel_lines"] if row["kernel"] == NAME]
    assert [(row["line"], row["samples"], row["stall"]) for row in rows] == [
        (line("load"), 75 * 1100, "waiting for global memory"),
        (line("barrier"), 20 * 1100, "waiting at a barrier"),
        (line("barrier") + 1, 5 * 1100, "waiting for shared memory or constants"),
    ]
    assert Path(rows[0]["file"]).samefile(SOURCE) and rows[0]["gpu_ns"] == 0.75 * 1100 * 10_000
    [(instruction, inlined_at, device)] = query(
        capture, "SELECT instruction, inlined_at, device_id FROM pc_samples WHERE stall = 'running'"
    )
    assert instruction.startswith("FADD R") and inlined_at.endswith(f".cu:{line('call')}") and device == 0
    # The instruction is in CUDA's header, and the kernel has no shared memory to wait for.
    [root] = [row for row in report["kernel_lines"] if row["kernel"] == "root"]
    assert (root["line"], root["stall"]) == (line("root"), "waiting for an earlier result")


@unsanitized("sanitizers refuse CUPTI's RTLD_DEEPBIND")
def test_without_nvdisasm_cupti_gives_the_lines(play):
    capture = play(LAUNCH, disassembler="absent")
    assert "nvdisasm was not found" in reasons(capture)
    assert [row["line"] for row in analyze(capture)["kernel_lines"]][:2] == [line("load"), line("barrier")]


def test_without_line_information_there_are_instructions_and_the_flag(play):
    capture = play(LAUNCH, cubin=CUBIN.with_name("without_lines.cubin"))
    assert analyze(capture)["kernel_instructions"][0]["instruction"].startswith("FADD")
    assert "-lineinfo" in run(BUILD / "bin" / "rafter", "analyze", capture).stdout


def test_a_kernel_from_ptx_with_lines_of_python_as_triton_makes(play, tmp_path):
    (tmp_path / "add.ptx").write_text(f"""
        .version 8.0
        .target sm_90
        .address_size 64
        .visible .entry add_kernel(.param .u64 data) {{
          .reg .b64 %rd<2>; .reg .f32 %f<3>;
          .loc 1 12 4
          ld.param.u64 %rd1, [data]; ld.global.f32 %f1, [%rd1]; add.f32 %f2, %f1, %f1; st.global.f32 [%rd1], %f2;
          ret;
        }}
        .file 1 "{tmp_path}/my kernels.py"
        """)
    ptxas = (
        re.search(r"CUDAToolkit_NVCC_EXECUTABLE:\w+=(.*)nvcc", (BUILD / "CMakeCache.txt").read_text())[1]
        + "ptxas"
    )
    subprocess.run(
        [ptxas, "-lineinfo", "-arch=sm_90", "add.ptx", "-o", "add.cubin"], cwd=tmp_path, check=True
    )
    # The index of its symbol is wrong, so the whole cubin has to be read.
    capture = play(
        f"stalls('{tmp_path}/add.cubin', ('add_kernel', 0, 0x30, 'wait', 3))", "launch('add_kernel')"
    )
    assert query(capture, "SELECT kernel, file, line FROM pc_samples") == [
        ("add_kernel", f"{tmp_path}/my kernels.py", 12)
    ]


def test_it_waits_for_the_sampler_and_gives_the_counters_back(play):
    capture = play(
        LOCK,
        "import time; sampler = lock('rafter-sampling-')",
        f"{LAUNCH}; synchronize(0); assert gpu.fake_pc_turns() == 0",
        "try: lock('rafter-pc-turn-'); sys.exit(3)\nexcept OSError: sampler.close()",
        f"{LAUNCH}; assert gpu.fake_is_sampling(0)",
        # A child, such as a data loader's, must not keep the locks.
        "ready, done = os.pipe(), os.pipe()",
        "if not os.fork(): os.close(done[1]); os.write(ready[1], b'.'); os.read(done[0], 1); os._exit(0)",
        "os.read(ready[0], 1); time.sleep(1); synchronize(0); assert not gpu.fake_is_sampling(0)",
        "lock('rafter-sampling-'); lock('rafter-pc-turn-')",
        # Another turn is earned by a kernel that is new, after the sampler has had its own.
        "for _ in range(20): launch('root')\nsynchronize(0); launch('root'); assert gpu.fake_pc_turns() == 1",
        "time.sleep(3); synchronize(0); launch('root'); assert gpu.fake_pc_turns() == 2",
        "os.close(done[1]); os.wait()",
        flags="--pc-sampling --counters off",
    )
    assert total(capture) == 100 + 9


def test_no_turn_begins_in_a_capture_or_behind_a_kernel_that_may_be_waiting(play):
    capture = play(
        LOCK,
        f"with capture(): {LAUNCH}",
        "sampler = lock('rafter-sampling-'); launch('spin', blocks=True); sampler.close()",
        f"{LAUNCH}; release(); synchronize(0); assert gpu.fake_pc_turns() == 0",
        "gpu.fake_graph(0, None); reset(0)",
    )
    assert total(capture) == 100


def test_with_exact_counters_the_only_turn_comes_first(play):
    """On an H200, CUPTI gave no sample a kernel once its range profiler had run."""
    steps = (
        f"for _ in range(200): {LAUNCH}",
        "for _ in range(5): launch('root', 2)",
        "assert gpu.fake_pc_turns() == 1 and not gpu.fake_is_sampling(0)",
    )
    capture = play(*steps, flags=f"--pc-sampling {TWO_PASSES}")
    assert figures(capture, "vector_fp32_ops") == {NAME: [2000], "root": [4000]}
    assert total(capture) == 8 * 100 and losses(capture) == []


@pytest.mark.parametrize(("interval", "period"), [("", 16), ("=1us", 12), ("=500us", 20)])
def test_the_interval_is_a_power_of_two_of_cycles(play, interval, period):
    play("launch('other')", f"assert gpu.fake_pc_period() == {period}", flags=f"--pc-sampling{interval}")


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"fail": "cuptiPCSamplingEnable=999"}, "DCGM"),
        ({"fail": "cuptiPCSamplingEnable=35"}, "NVreg_RestrictProfilingToAdminUsers"),
        (
            {"fail": "cuptiPCSamplingSetConfigurationAttribute=27"},
            "in cuptiPCSamplingSetConfigurationAttribute",
        ),
        ({"fail": "cuptiPCSamplingGetData=999"}, "in cuptiPCSamplingGetData"),
        ({"fail": "cuptiPCSamplingGetData=8"}, "overflowed"),
        ({"fail": "cuptiPCSamplingDisable=999"}, "in cuptiPCSamplingDisable"),
        ({"quirks": "drops"}, "dropped"),
        ({"cupti_version": "21"}, "12.4"),
    ],
)
def test_a_failure_is_named_and_leaves_the_trace_whole(play, settings, said):
    capture = play("for _ in range(3): launch('other'); synchronize(0)", **settings)
    assert said in reasons(capture) and kernel_counts(capture) == {"other": 3}


@pytest.mark.parametrize("uses_graphs", [False, True])
def test_samples_without_a_kernel_are_counted_and_blamed_on_graphs_only_if_there_are_any(play, uses_graphs):
    capture = play("gpu.fake_graph(0, None)" if uses_graphs else "pass", LAUNCH, quirks="unplaced")
    [(count, reason)] = [(count, reason) for kind, count, reason in losses(capture) if kind == "samples-lost"]
    assert count == 1000 and ("CUDA graphs" in reason) == uses_graphs
    assert kernel_counts(capture) == {NAME: 1}


@unsanitized("sanitizers refuse CUPTI's RTLD_DEEPBIND")
def test_damaged_files_cost_only_what_they_held(play):
    folder = "Path(os.environ['RAFTER_PC_FOLDER'])"
    capture = play(
        LAUNCH,
        f"[cubin.write_bytes(cubin.read_bytes()[:900]) for cubin in {folder}.glob('*.cubin')]",
        f"({folder} / 'cut.samples').write_text('pc\\t0\\twait\\t5\\nfunction\\t\\t../1\\t0\\tk\\npc\\t16')",
    )
    assert total(capture) == 100 and "cut.samples cannot be read" in reasons(capture)
    assert scalar(capture, "SELECT count(line) FROM pc_samples") == 0 and len(losses(capture)) == 2


def test_it_is_off_by_default_and_findings_suggest_it(play):
    steps = [f"for _ in range(150): launch('{GATHER}', 100, ns=1e6)"]
    plain = play(*steps, "assert gpu.fake_pc_turns() == 0", flags="--roof-only")
    sampled = play(*steps, flags="--roof-only --pc-sampling")
    before, after = (
        next(one for one in analyze(capture)["findings"] if one["rule"] == "limiting-roof")
        for capture in (plain, sampled)
    )
    assert "--pc-sampling" in before["advice"] and "--pc-sampling" not in after["advice"]
    assert after["message"].startswith(f"sampled_kernels.cu:{line('load')}: ")
    assert "waiting for global memory in 70%" in after["message"]
