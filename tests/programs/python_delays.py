"""Holds up its launches in known ways, and prints the nanoseconds that each took in all."""

import ctypes
import gc
import importlib
import json
import os
import select
import sys
import threading
import time
from collections import Counter

library = ctypes.CDLL(sys.argv[1])
library_with_gil = ctypes.PyDLL(sys.argv[1])
libc_with_gil = ctypes.PyDLL(None)
sys.path.insert(0, sys.argv[2])
never_ready, _ = os.pipe()
gc.disable()
garbage = [[] for _ in range(200_000)]


def in_python():
    end = time.perf_counter() + 0.04
    while time.perf_counter() < end:
        pass


def in_native():
    library.compute(ctypes.c_double(0.015))
    library_with_gil.compute(ctypes.c_double(0.025))


def in_gc():
    gc.collect()


def in_io():
    select.select([never_ready], [], [], 0.03)


def in_blocked():
    time.sleep(0.02)


def in_import():
    importlib.import_module("slow_module")
    del sys.modules["slow_module"]


def in_gil():
    holder = threading.Thread(target=hold_gil)
    holder.start()
    may_hold.set()
    while may_hold.is_set():
        pass
    holder.join()


def hold_gil():
    # The main thread wants the GIL all this time.
    may_hold.wait()
    start = time.monotonic_ns()
    libc_with_gil.usleep(300_000)
    spent["in_gil"] += time.monotonic_ns() - start
    may_hold.clear()


may_hold = threading.Event()
spent = Counter()
library.launch(1)
for _ in range(6):
    for delay in [in_python, in_native, in_gc, in_io, in_blocked, in_import]:
        start = time.monotonic_ns()
        delay()
        spent[delay.__name__] += time.monotonic_ns() - start
    library.launch(1)
if getattr(sys, "_is_gil_enabled", lambda: True)():
    in_gil()
print(json.dumps(spent))
