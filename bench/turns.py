"""Runs variants of a benchmark in turns, so that a drifting machine affects them all alike."""

import functools
import itertools
import json
import os
import random
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

BUILD = Path(os.environ.get("RAFTER_BUILD", Path(__file__).resolve().parents[1] / "build"))
RAFTER = str(BUILD / "bin" / "rafter")
ONE_CORE = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]


@dataclass
class Variant:
    command: list[str]
    profiled: bool = False
    env: dict[str, str] = field(default_factory=dict)
    flags: tuple[str, ...] = ()
    # With --standby among the flags: it is recorded for one untimed turn, after half of the rounds.
    attached: bool = False

    @property
    def has_capture(self) -> bool:
        return self.profiled and "--standby" not in self.flags


Times = dict[str, list[float]]


def turns_of_copies(
    variants: dict[str, Variant], rounds: int, restarts: int = 1, seconds: float = 0, copies: int = 1
) -> dict[str, list[list[float]]]:
    """Nanoseconds per operation for each variant, copy and round.

    Restarts average out the luck of a process. So do copies, which start together.
    There are more rounds if they take less than `seconds`.
    """
    processes = {f"{name}.{copy}": variant for copy in range(copies) for name, variant in variants.items()}
    times: Times = {name: [] for name in processes}
    for _ in range(restarts):
        with tempfile.TemporaryDirectory() as folder:
            _run_once(processes, rounds, seconds, Path(folder), times)
    return {name: [times[f"{name}.{copy}"] for copy in range(copies)] for name in variants}


def take_turns(
    variants: dict[str, Variant], rounds: int, restarts: int = 1, seconds: float = 0, copies: int = 1
) -> Times:
    """The same, with the mean of a variant's copies for each round."""
    times = turns_of_copies(variants, rounds, restarts, seconds, copies)
    return {name: list(map(statistics.mean, zip(*own, strict=True))) for name, own in times.items()}


def _await_reader(pipe: Path, worker: subprocess.Popen[bytes]) -> int:
    """A plain open would wait for ever for a worker that has failed."""
    while worker.poll() is None:
        with suppress(OSError):
            return os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
        time.sleep(0.01)
    raise subprocess.CalledProcessError(worker.returncode, worker.args)


def _end_after_error(worker: subprocess.Popen[bytes], error: type[BaseException] | None, *_: object) -> None:
    if error:
        worker.terminate()


def _attach(
    channels: list[tuple[str, IO[str], IO[str]]], workers: dict[str, subprocess.Popen[bytes]], folder: Path
) -> None:
    commands = [[RAFTER, "attach", str(workers[name].pid), "-o", str(folder / name)] for name, *_ in channels]
    clients = [subprocess.Popen(command, stderr=subprocess.PIPE, text=True) for command in commands]
    for client, (_, ask, answer) in zip(clients, channels, strict=True):
        assert client.stderr and "recording" in client.stderr.readline()
        print("recorded", file=ask, flush=True)
        answer.readline()
        client.send_signal(signal.SIGINT)
    for client, (name, *_) in zip(clients, channels, strict=True):
        client.communicate()
        assert query(folder / name, "SELECT count(*) FROM dispatches") != "0"


def _run_once(variants: dict[str, Variant], rounds: int, seconds: float, folder: Path, times: Times) -> None:
    with ExitStack() as stack:
        workers = {}
        for name, variant in variants.items():
            os.mkfifo(folder / f"{name}.turn")
            os.mkfifo(folder / f"{name}.answer")
            output = ["-o", name] if variant.has_capture else []
            profile = [RAFTER, "profile", "-q", "--counters", "off", *variant.flags, *output, "--"]
            prefix = profile if variant.profiled else []
            env = {**os.environ, **variant.env, "BENCH_CHANNEL": str(folder / name)}
            workers[name] = stack.enter_context(
                subprocess.Popen(prefix + variant.command, env=env, cwd=folder, stdout=subprocess.DEVNULL)
            )
            stack.push(functools.partial(_end_after_error, workers[name]))
        channels: list[tuple[str, IO[str], IO[str]]] = [
            (
                name,
                stack.enter_context(open(_await_reader(folder / f"{name}.turn", workers[name]), "w")),
                stack.enter_context(open(folder / f"{name}.answer")),
            )
            for name in variants
        ]
        warm_up = 3
        end = time.monotonic() + seconds
        for turn in itertools.count():
            if turn >= warm_up + rounds and time.monotonic() >= end:
                break
            if turn == warm_up + rounds // 2:
                _attach([channel for channel in channels if variants[channel[0]].attached], workers, folder)
            # In any fixed order, some variants would always follow the same other, or themselves.
            for name, ask, answer in random.sample(channels, len(channels)):
                print(file=ask, flush=True)
                nanoseconds = float(answer.readline())
                if turn >= warm_up:
                    times[name].append(nanoseconds)
    for name in (name for name, variant in variants.items() if variant.has_capture):
        if losses := query(folder / name, "SELECT kind, count, reason FROM losses"):
            print(f"  {name} lost records, so its time is too low: {losses}")


def query(capture: Path, sql: str) -> str:
    """The rows as CSV, without the header."""
    command = [RAFTER, "query", str(capture), sql, "--format", "csv"]
    return (
        subprocess.run(command, check=True, capture_output=True, text=True).stdout.partition("\n")[2].strip()
    )


def analyze(capture: Path, *flags: str) -> Any:
    return json.loads(subprocess.check_output([RAFTER, "analyze", str(capture), *flags, "--format", "json"]))


def paired(times: Times, figure: Callable[[dict[str, float]], float]) -> float:
    """The median over rounds of a figure worked out within each round."""
    return statistics.median(
        figure(dict(zip(times, row, strict=True))) for row in zip(*times.values(), strict=True)
    )


def report(what: str, value: float, limit: float, times: Times | None = None) -> None:
    medians = ", ".join(
        f"{name} {statistics.median(values):,.1f} ns" for name, values in (times or {}).items()
    )
    print(
        f"{'ok  ' if value <= limit else 'MISS'} {what}: {value:.3f} (at most {limit:.4g})  {medians}",
        flush=True,
    )
