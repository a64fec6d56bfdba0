"""Plays a CUDA program on the stand-in GPU. Each argument is a step, in Python, that uses the functions here."""

import contextlib
import csv
import ctypes
import os
import sys
from pathlib import Path

gpu = ctypes.CDLL(os.environ["RAFTER_CUPTI"])
gpu.fake_launch.argtypes = [ctypes.c_int, ctypes.c_char_p, ctypes.c_int]
gpu.fake_launch.argtypes += (*[ctypes.c_int64] * 2, *[ctypes.c_double] * 2, ctypes.c_bool)
if os.environ.get("FAKE_START") != "later":
    gpu.fake_start()
release, synchronize, reset = gpu.fake_release, gpu.fake_synchronize, gpu.fake_reset
launches = 0


def launch(name, work=1, grid=1, size=0, device=0, ns=None, blocks=False):
    """Each has an address of its own, so that no two match by their arguments alone."""
    global launches
    launches += 1
    gpu.fake_launch(
        device, name.encode(), grid, size, (1 << 46) + launches, work, ns or 10_000 * work, blocks
    )


def load(cubin):
    gpu.fake_load(cubin, ctypes.c_size_t(len(cubin)))


def stalls(path, *samples):
    """Loads a cubin. Each launch of a kernel then gives (kernel, its symbol's index, offset, reason, count)."""
    cubin = Path(path).read_bytes()
    load(cubin)
    for kernel, symbol, offset, reason, count in samples:
        size = ctypes.c_size_t(len(cubin))
        gpu.fake_stall(cubin, size, kernel.encode(), symbol, offset, reason.encode(), count)


def graph(name):
    gpu.fake_graph(0, name.encode())


@contextlib.contextmanager
def capture():
    gpu.fake_capture(True)
    yield
    gpu.fake_capture(False)


def transformer_step():
    with (Path(__file__).parents[1] / "fixtures" / "cupti" / "transformer_step.csv").open() as file:
        for row in csv.DictReader(file):
            launch(f"k{row['kernel']}", int(row["instructions"]) / 1000, int(row["shape"]), ns=int(row["ns"]))


def run_number():
    """From 0, among the runs in this folder."""
    with open("runs", "a+") as file:
        file.write("+")
        return file.tell() - 1


for step in sys.argv[1:]:
    exec(step)
