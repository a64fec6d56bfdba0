"""PyTorch programs with one fault each, for gains.py. Usage: gains_torch.py PROGRAM [turns].

With `turns` it alternates with its repaired twin, and prints the nanoseconds of a step of each. Without
a GPU it runs tiny sizes, which shows only that the programs work.
"""

import gc
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

import torch

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"
WIDTH, ROWS, WARM_UP, STEPS, ROUNDS = (2048, 2048, 10, 40, 3) if ON_GPU else (16, 16, 1, 2, 1)

# Each program sets itself up, and then takes a step whenever it is resumed.
Steps = Iterator[None]


def synchronize() -> None:
    if ON_GPU:
        torch.cuda.synchronize()


class Trainer:
    def __init__(self, width: int = WIDTH, rows: int = ROWS, layers: int = 8) -> None:
        blocks = [torch.nn.Sequential(torch.nn.Linear(width, width), torch.nn.ReLU()) for _ in range(layers)]
        self.model = torch.nn.Sequential(*blocks).to(DEVICE)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=1e-4)
        self.batch = torch.randn(rows, width, device=DEVICE)

    def step(self, batch: Any = None) -> None:
        self.optimizer.zero_grad()
        self.model(self.batch if batch is None else batch).square().mean().backward()
        self.optimizer.step()


def prepare(ms: float) -> None:
    end = time.perf_counter() + ms / 1000
    while time.perf_counter() < end: pass  # fmt: skip  # noqa: E701


def decode(_: Any) -> Any:
    prepare(30)
    return torch.ones(1, WIDTH)


def data_loading(repaired: bool) -> Steps:
    trainer = Trainer()
    loader = torch.utils.data.DataLoader(
        range(1 << 20), collate_fn=decode, num_workers=8 * repaired, pin_memory=ON_GPU
    )
    for row in loader:
        trainer.step(trainer.batch * row.to(DEVICE, non_blocking=True))
        yield


def read_backs(repaired: bool) -> Steps:
    trainer = Trainer(rows=ROWS // 4, layers=24)
    while True:
        trainer.step()
        for parameter in trainer.model.parameters():
            for figure in parameter.norm(), parameter.grad.norm(), parameter.max():
                if not repaired:
                    figure.item()
        yield


def launch_bound(repaired: bool) -> Steps:
    trainer = Trainer(width=WIDTH // 8, rows=ROWS // 8, layers=32)
    step: Callable[[], None] = trainer.step
    if repaired and ON_GPU:
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(3):
                trainer.step()
        synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            trainer.step()
        step = graph.replay
    while True:
        step()
        yield


def pageable(repaired: bool) -> Steps:
    trainer = Trainer()
    batches = torch.randn(8, ROWS, WIDTH, pin_memory=repaired and ON_GPU)
    while True:
        trainer.step(batches.to(DEVICE, non_blocking=repaired).mean(0))
        yield


def needless_sync(repaired: bool) -> Steps:
    trainer = Trainer(layers=16)
    while True:
        rows = trainer.batch
        with torch.no_grad():
            for block in trainer.model:
                prepare(0.2)
                rows = block(rows)
                if not repaired:
                    synchronize()
        yield


def garbage(repaired: bool) -> Steps:
    trainer = Trainer()
    while True:
        trainer.step()
        if not repaired:
            gc.collect()
        yield


def slow_operator(repaired: bool) -> Steps:
    weights = torch.randn(2 * WIDTH, 2 * WIDTH, device=DEVICE) / WIDTH
    rows = torch.randn(4 * ROWS, 2 * WIDTH, device=DEVICE)
    while True:
        for _ in range(3):
            torch.mm(rows[: len(rows) // 2] if repaired else rows, weights)
            rows.softmax(1)
        yield


def needless_line(repaired: bool) -> Steps:
    trainer = Trainer()
    while True:
        trainer.step()
        for block in [] if repaired else trainer.model:
            assert (block[0].weight @ block[0].weight).isfinite().all()  # The needless line.
        yield


def step_ns(program: Steps, steps: int = STEPS) -> float:
    start = time.perf_counter_ns()
    for _ in range(steps):
        with torch.cuda.nvtx.range("step") if ON_GPU else nullcontext():
            next(program)
    synchronize()
    return (time.perf_counter_ns() - start) / steps


def main() -> None:
    torch.manual_seed(0)
    takes_turns = sys.argv[2:] == ["turns"]
    programs = [globals()[sys.argv[1]](repaired) for repaired in [False, True][: 1 + takes_turns]]
    for program in programs:
        step_ns(program, WARM_UP)
    print([[step_ns(program) for program in programs] for _ in range(ROUNDS if takes_turns else 1)])


if __name__ == "__main__":
    main()
