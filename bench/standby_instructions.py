"""The instructions that standing by, and a past attach, add to a program's thread. Needs x86-64, CUDA and PyTorch."""

import ctypes
import os
import sys

from turns import BUILD, Variant, report, turns_of_copies

STEPPER = str(BUILD / "bench" / "libsingle_step.so")
DEVICE = os.environ.get("BENCH_DEVICE", "cuda")


def serve_small_operators() -> None:
    import torch

    values = torch.ones(8, 8, device=DEVICE)

    def operators() -> None:
        with torch.cuda.nvtx.range("step"):
            (values @ values + values).relu().sum()

    count, work = ctypes.CDLL(STEPPER).count_instructions, ctypes.CFUNCTYPE(None)(operators)
    channel = os.environ["BENCH_CHANNEL"]
    with open(f"{channel}.turn") as turns, open(f"{channel}.answer", "w") as answers:
        for _ in turns:
            for _ in range(100):
                operators()
            print(count(work), file=answers, flush=True)


def compare(what: str, command: list[str]) -> None:
    env, half = {"BENCH_STEPPER": STEPPER, "PYTHONHASHSEED": "0"}, 3
    standby = Variant(command, True, env, ("--standby",), attached=True)
    counts = turns_of_copies({"bare": Variant(command, env=env), "standby": standby}, 2 * half, copies=4)
    # The driver now and then takes a new buffer, and Python's caches depend on addresses.
    bare = min(map(min, counts["bare"]))
    before = min(min(own[:half]) for own in counts["standby"])
    after = min(min(own[half:]) for own in counts["standby"])
    print(f"     {what}: {bare:,.0f} instructions")
    report(f"{what}, standby / bare", before / bare, 1.005)
    report(f"{what}, after an attach / bare", after / bare, 1.01)


if __name__ == "__main__":
    if "BENCH_CHANNEL" in os.environ:
        serve_small_operators()
    else:
        compare("CUDA launch", [str(BUILD / "bench" / "cuda_worker")])
        compare("four PyTorch operators in a range", [sys.executable, os.path.abspath(__file__)])
