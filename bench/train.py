"""A small transformer whose training step is bound by kernel launches."""

import argparse
import collections
import contextlib
import json
import os
import time

import torch


class Trainer:
    def __init__(self, layers: int = 6) -> None:
        torch.manual_seed(0)
        layer = torch.nn.TransformerEncoderLayer(256, 8, 1024, batch_first=True)
        self.model = torch.nn.TransformerEncoder(layer, layers).cuda()
        self.optimizer = torch.optim.AdamW(self.model.parameters())
        self.batch = torch.randn(8, 64, 256).cuda()

    def run(self, steps: int) -> None:
        for _ in range(steps):
            with torch.cuda.nvtx.range("step"):
                self.optimizer.zero_grad()
                self.model(self.batch).square().mean().backward()
                self.optimizer.step()
        torch.cuda.synchronize()


def serve_turns(trainer: Trainer, one_core: bool) -> None:
    channel = os.environ["BENCH_CHANNEL"]
    # The forward and backward threads take turns. Where each happens to run changes a step by a tenth.
    for thread in os.listdir("/proc/self/task") if one_core else []:
        os.sched_setaffinity(int(thread), {max(os.sched_getaffinity(0))})
    with open(f"{channel}.turn") as turns, open(f"{channel}.answer", "w") as answers:
        for _ in turns:
            # Training does not pause, so it runs with warm caches.
            trainer.run(2)
            start = time.perf_counter_ns()
            trainer.run(3)
            print((time.perf_counter_ns() - start) / 3, file=answers, flush=True)


def time_window(trainer: Trainer, steps: int) -> None:
    """Leaves out a profiler's start, but not what it does at the first launch that it measures."""
    torch.cuda.profiler.start()
    start = time.perf_counter()
    trainer.run(steps)
    print("seconds", time.perf_counter() - start)
    torch.cuda.profiler.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", help="a number, or 'turns' to serve turns.py")
    parser.add_argument("--torch-profiler", action="store_true", help="print its kernel counts as JSON")
    parser.add_argument("--one-core", action="store_true", help="serve the turns on one core")
    parser.add_argument("--emit-nvtx", action="store_true")
    parser.add_argument("--window", action="store_true", help="time the steps in a capture window")
    options = parser.parse_args()

    trainer = Trainer()
    trainer.run(2)
    with contextlib.ExitStack() as stack:
        if options.emit_nvtx:
            stack.enter_context(torch.autograd.profiler.emit_nvtx())
        if options.torch_profiler:
            profiler = stack.enter_context(
                torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
            )
        if options.steps == "turns":
            serve_turns(trainer, options.one_core)
            if options.torch_profiler:
                os._exit(0)  # Processing its trace would take minutes.
        elif options.window:
            time_window(trainer, int(options.steps))
        else:
            with torch.cuda.nvtx.range("measured"):
                trainer.run(int(options.steps))
    if options.torch_profiler:
        names = [event.name for event in profiler.events() if event.device_type.name == "CUDA"]
        print(
            json.dumps(
                collections.Counter(name for name in names if not name.startswith(("Memcpy", "Memset")))
            )
        )


if __name__ == "__main__":
    main()
