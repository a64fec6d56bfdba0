"""Runs a program for some seconds (0: one step) between cuProfilerStart and cuProfilerStop, and prints a step's time."""

import argparse
import ctypes
import json
import os
import time
from collections.abc import Callable

Steps = Callable[[int], None]
# To try a program out where there is no GPU.
DEVICE = os.environ.get("BENCH_DEVICE", "cuda")


def transformer() -> Steps:
    """Two layers have the kernels of six, and Nsight Compute takes a quarter of a second for each launch."""
    from train import Trainer

    return Trainer(layers=2).run


def convolutional() -> Steps:
    import torch
    from torch import nn

    layers = []
    for inputs, outputs in [(3, 64), (64, 128), (128, 256), (256, 256)]:
        layers += [
            nn.Conv2d(inputs, outputs, 3, padding=1),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            nn.MaxPool2d(2),
        ]
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(256 * 4 * 4, 100)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9)
    images, labels = torch.randn(128, 3, 64, 64).cuda(), torch.randint(100, (128,)).cuda()

    def run(steps: int) -> None:
        for _ in range(steps):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
        torch.cuda.synchronize()

    return run


def jax_perceptron() -> Steps:
    # Nsight Compute would save and restore the whole pool around each kernel.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    weights = [0.02 * jax.random.normal(jax.random.key(layer), (2048, 2048)) for layer in range(4)]
    batch = jax.random.normal(jax.random.key(9), (1024, 2048))

    def loss(layers: list[jax.Array], values: jax.Array) -> jax.Array:
        for layer in layers:
            values = jax.nn.gelu(values @ layer)
        return (values**2).mean()

    step = jax.jit(
        lambda layers, values: jax.tree.map(lambda w, g: w - 1e-3 * g, layers, jax.grad(loss)(layers, values))
    )

    def run(steps: int) -> None:
        for _ in range(steps):
            weights[:] = step(weights, batch)
        jax.block_until_ready(weights)

    return run


def repeated(step: Callable[[], object]) -> Steps:
    import torch

    def run(steps: int) -> None:
        for _ in range(steps):
            step()
        if DEVICE == "cuda":
            torch.cuda.synchronize()

    return run


def decoding() -> Steps:
    """One token of two layers of a Llama, with 1,024 tokens in its cache."""
    import torch
    from torch.nn import functional

    def weights(*sizes: int) -> torch.Tensor:
        return 0.02 * torch.randn(sizes, device=DEVICE, dtype=torch.bfloat16)

    batch, width, heads, hidden = 8, 2048, 16, 5632
    sizes = [(3 * width, width), (width, width), (2 * hidden, width), (width, hidden)]
    layers = [[weights(*size) for size in sizes] for _ in range(2)]
    caches = [weights(2, batch, heads, 1024, width // heads) for _ in layers]
    vocabulary, tokens = weights(32_000, width), torch.zeros(batch, dtype=torch.long, device=DEVICE)

    def step() -> None:
        x = vocabulary[tokens]
        for (attend, project, widen, narrow), cache in zip(layers, caches, strict=True):
            mixed = functional.linear(functional.rms_norm(x, [width]), attend).view(batch, 3, heads, 1, -1)
            cache[:, :, :, -1:] = mixed[:, 1:].transpose(0, 1)
            attended = functional.scaled_dot_product_attention(mixed[:, 0], cache[0], cache[1])
            x = x + functional.linear(attended.reshape(batch, width), project)
            gate, value = functional.linear(functional.rms_norm(x, [width]), widen).chunk(2, 1)
            x = x + functional.linear(functional.silu(gate) * value, narrow)
        tokens.copy_(functional.linear(functional.rms_norm(x, [width]), vocabulary).argmax(1))

    return repeated(step)


def resnet() -> Steps:
    """ResNet-50 with one block of each stage, to keep Nsight Compute's run short."""
    import torch
    from torch import nn

    def normed(inputs: int, outputs: int, side: int, stride: int = 1) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False), nn.BatchNorm2d(outputs)]

    stem = nn.Sequential(*normed(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
    blocks = []
    for inputs, width, stride in [(64, 64, 1), (256, 128, 2), (512, 256, 2), (1024, 512, 2)]:
        narrowed = [*normed(inputs, width, 1), nn.ReLU(), *normed(width, width, 3, stride), nn.ReLU()]
        shortcut = nn.Sequential(*normed(inputs, 4 * width, 1, stride))
        blocks.append(nn.ModuleList([nn.Sequential(*narrowed, *normed(width, 4 * width, 1)), shortcut]))
    head = nn.Linear(2048, 1000)
    model = nn.ModuleList([stem, *blocks, head]).to(DEVICE, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9)
    batch = 64 if DEVICE == "cuda" else 2
    images = torch.randn(batch, 3, 224, 224, device=DEVICE).to(memory_format=torch.channels_last)
    labels = torch.randint(1000, (batch,), device=DEVICE)

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            x = stem(images)
            for branch, shortcut in blocks:
                x = (branch(x) + shortcut(x)).relu()
            loss = nn.functional.cross_entropy(head(x.mean((2, 3))), labels)
        loss.backward()
        optimizer.step()

    return repeated(step)


def compiled() -> Steps:
    import torch
    from frameworks import Model

    model = Model(width=512, depth=1).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    forward = torch.compile(model, mode="reduce-overhead") if DEVICE == "cuda" else model
    images, labels = torch.randn(32, 3, 64, 64, device=DEVICE), torch.randint(1001, (32,), device=DEVICE)

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(forward(images), labels)
        loss.backward()
        optimizer.step()

    return repeated(step)


def sparse_solver() -> Steps:
    """Four iterations of conjugate gradients in FP64, for Poisson's equation on 2048 by 2048 points."""
    import cupy
    from cupyx.scipy import sparse
    from cupyx.scipy.sparse import linalg

    side = 2048
    offsets = [-side, -1, 0, 1, side]
    diagonals = [cupy.full(side**2 - abs(offset), -1.0 if offset else 4.0) for offset in offsets]
    matrix, target = sparse.diags(diagonals, offsets, format="csr"), cupy.ones(side**2)

    def run(steps: int) -> None:
        for _ in range(steps):
            linalg.cg(matrix, target, maxiter=4)
        cupy.cuda.Device().synchronize()

    return run


NETWORKS = {
    "transformer": transformer,
    "convolutional": convolutional,
    "jax": jax_perceptron,
    "decoding": decoding,
    "resnet": resnet,
    "compiled": compiled,
    "sparse": sparse_solver,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=NETWORKS)
    parser.add_argument("seconds", type=float)
    options = parser.parse_args()
    run = NETWORKS[options.network]()
    run(3)
    if DEVICE != "cuda":
        return

    # JAX leaves no context current on this thread.
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxSetCurrent(context)
    driver.cuProfilerStart()
    start, steps, at_once = time.perf_counter(), 0, 10 if options.seconds else 1
    while steps == 0 or time.perf_counter() - start < options.seconds:
        run(at_once)
        steps += at_once
    elapsed = time.perf_counter() - start
    driver.cuProfilerStop()
    print(json.dumps({"step_ns": 1e9 * elapsed / steps}))


if __name__ == "__main__":
    main()
