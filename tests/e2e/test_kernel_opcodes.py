"""The arithmetic that the collector finds in real compiled kernels, against NVIDIA's disassembler."""

import re
from collections import Counter

import pytest
from fake_gpu import figures, needs_cupti, play
from harness import outside_tool, program, query, run

pytestmark = needs_cupti

ARITHMETIC = re.compile(r"[DF](FMA|ADD|MUL)|DSETP|H(FMA|ADD|MUL)2|.*MMA|IMAD")


def disassembled(cubin):
    """For each kernel's symbol, how often each opcode occurs in all, and under a predicate."""
    listing = run(outside_tool("cuda-nvdisasm", "bin/nvdisasm"), "-c", cubin).stdout
    kernels = {}
    for section in listing.split("\n.text.")[1:]:
        every, predicated = kernels[section.partition(":")[0]] = Counter(), Counter()
        for predicate, mnemonic, operands in re.findall(r"/\*\w{4}\*/\s+(@\S+ )?(\S+)(.*);", section):
            opcode = (
                mnemonic if mnemonic.startswith(("HFMA2.MMA", "HADD2.F32")) else mnemonic.partition(".")[0]
            )
            if ARITHMETIC.fullmatch(opcode.removesuffix(".F32")) and not (
                "HFMA2" in opcode and "-RZ, RZ" in operands
            ):
                every[opcode] += 1
                predicated[opcode] += bool(predicate)
    return kernels


def load(cubin):
    return f"load(open({str(cubin)!r}, 'rb').read())"


@pytest.mark.parametrize("arch", [75, 90])
def test_the_counts_are_those_of_nvdisasm(tmp_path, arch):
    cubin = program(f"arithmetic_{arch}.cubin")
    kernels = disassembled(cubin)
    capture, _ = play(tmp_path, load(cubin), *(f"launch({name!r})" for name in [*kernels, *kernels]))
    names = [name for (name,) in query(capture, "SELECT kernel FROM dispatches ORDER BY dispatch_id")]
    expected = [
        row
        for name, (every, predicated) in zip(names, kernels.values(), strict=False)
        for row in [(name, opcode, count, predicated[opcode]) for opcode, count in every.items()]
        or [(name, None, 0, 0)]
    ]
    assert len(kernels) == 11 and {"DSETP", "HMMA", "IMMA", "HADD2.F32"} <= {row[1] for row in expected}
    assert Counter(
        query(capture, "SELECT kernel, opcode, instructions, predicated FROM kernel_opcodes")
    ) == Counter(expected)


@pytest.mark.parametrize("arch", [75, 90])
def test_loops_weigh_more_and_only_independent_instructions_come_back_to_back(tmp_path, arch):
    launches = "launch('side_by_side'); launch('one_after_another')"
    capture, _ = play(tmp_path, load(program(f"arithmetic_{arch}.cubin")), launches)
    rows = query(
        capture,
        "SELECT kernel, opcode, weight, back_to_back FROM kernel_opcodes WHERE opcode <> 'IMAD' ORDER BY ALL",
    )
    # Turing's pipe has no halves, so its compiler leaves two cycles between any two.
    assert rows == [
        ("one_after_another", "FFMA", 2 * 320, 0),
        ("one_after_another", "FMUL", 10, 0),
        ("side_by_side", "FADD", 40, 20 if arch == 90 else 0),
    ]


def test_exact_counters_leave_out_fp16_instructions_that_only_load_constants(tmp_path):
    steps = load(program("arithmetic_90.cubin")), "for _ in range(8): launch('copy'); launch('packed')"
    capture, _ = play(tmp_path, *steps, flags="-b vector_fp16_ops", quirks="fp16-fmas")
    assert figures(capture, "vector_fp16_ops") == {"copy": [0], "packed": [4 * 32]}
