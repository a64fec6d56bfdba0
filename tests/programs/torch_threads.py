"""Threads that compute on the GPU and check their results, until standard input ends. One replays a CUDA graph."""

import sys
import threading
import time

import torch

ends = threading.Event()
rounds = []


def add_ten(total):
    for _ in range(10):
        total += 1  # The adding line.


def work(total, step):
    done = 0
    with torch.cuda.stream(torch.cuda.Stream()):
        while not ends.is_set():
            total.zero_()
            step(total)
            assert total[0].item() == 10
            done += 1
            time.sleep(0.001)
    rounds.append(done)


totals = [torch.zeros(1024, device="cuda") for _ in range(3)]
add_ten(totals[0])
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    add_ten(totals[0])
steps = [lambda _: graph.replay(), add_ten, add_ten]
threads = [threading.Thread(target=work, args=pair) for pair in zip(totals, steps, strict=True)]
for thread in threads:
    thread.start()
print("ready", flush=True)
sys.stdin.read()
ends.set()
for thread in threads:
    thread.join()
assert len(rounds) == len(threads)
print(min(rounds))
