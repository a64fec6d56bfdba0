"""PyTorch's real caching allocator, against its own statistics."""

import sys

import pytest
from harness import analyze, loss_kinds, profile, scalar

SCRIPT = """import torch
weight = torch.ones(2048, 2048, device="cuda", requires_grad=True)
optimizer, kept = torch.optim.SGD([weight], 0.1), []
for _ in range(30):
    optimizer.zero_grad()
    output = torch.ones(512, 2048, device="cuda") @ weight
    output.sum().backward()
    kept.append(output.detach() * 2)
    optimizer.step()
try:
    torch.empty(1 << 40, dtype=torch.uint8, device="cuda")
except torch.OutOfMemoryError:
    print(torch.cuda.max_memory_allocated(), torch.cuda.memory_allocated(), torch.cuda.memory_reserved())
"""


@pytest.mark.parametrize("settings", ["", "expandable_segments:True"])
def test_owners_growth_and_failure_agree_with_pytorch(tmp_path, settings):
    pytest.importorskip("torch")
    (tmp_path / "leak.py").write_text(SCRIPT)
    environment = {"PYTORCH_CUDA_ALLOC_CONF": settings}
    capture, result = profile(
        tmp_path, sys.executable, tmp_path / "leak.py", flags=["--counters", "off"], env=environment
    )
    most, at_failure, cache = map(int, result.stdout.split())
    report = analyze(capture)
    assert "no-tensors" not in loss_kinds(capture)
    owners = {row["line"]: row["bytes_at_peak"] for row in report["memory_owners"]}
    # cuBLAS allocates memory of its own for each thread. The rest of the driver's allocations is PyTorch's cache.
    own = (
        scalar(capture, "SELECT sum(bytes) FROM allocations WHERE kind = 'device' AND end_ns IS NULL") - cache
    )
    assert sum(owners.values()) == pytest.approx(most + own, rel=0.001)
    assert owners[2] >= 4 * 2048 * 2048 and owners[6] >= 4 * 2048 * 2048
    found = {row["rule"]: row["evidence"] for row in report["findings"]}
    assert (found["memory-growth"]["line"], found["memory-growth"]["step_bytes"]) == (
        8,
        pytest.approx(4 << 20, rel=0.1),
    )
    failure = found["out-of-memory"]
    assert (failure["line"], failure["bytes"], failure["failures"]) == (11, 1 << 40, 1)
    assert failure["held_bytes"] == pytest.approx(at_failure + own, rel=0.001)
