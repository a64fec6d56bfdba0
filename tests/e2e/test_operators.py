"""Operators, from a real PyTorch on the CPU whose operators launch on the stand-in GPU."""

import json
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest
from fake_gpu import APP, ENV, needs_cupti
from harness import analyze, loss_kinds, losses, outside_tool, profile, query, run, scalar

pytestmark = needs_cupti

TORCH_APP = Path(__file__).with_name("torch_app.py")
CALLS = """SELECT name, shapes, types, arguments, carried_over, count(*) FROM dispatches
           LEFT JOIN operator_calls USING (operator_call_id)
           GROUP BY operator_call_id, name, shapes, types, arguments, carried_over ORDER BY min(dispatch_id)"""
# Each kernel's innermost line in the model.
LINES = """WITH RECURSIVE walk AS (
             SELECT dispatch_id, stack_id, 0 AS depth FROM dispatches
             UNION ALL SELECT dispatch_id, caller_id, depth + 1 FROM walk JOIN stacks USING (stack_id)),
           lines AS (SELECT dispatch_id, arg_min(line, depth) AS line FROM walk JOIN stacks USING (stack_id)
             JOIN frames USING (frame_id) WHERE file LIKE '%torch_app.py' AND function LIKE '%forward' GROUP BY 1)
           SELECT {} FROM dispatches LEFT JOIN operator_calls USING (operator_call_id)
           LEFT JOIN lines USING (dispatch_id) WHERE {} GROUP BY ALL ORDER BY ALL"""


def play(folder, *arguments, flags=()):
    python = os.environ.get("RAFTER_TORCH_PYTHON") or outside_tool("pytorch", "bin/python")
    flags = ["--counters", "off", "-q", *flags]
    return profile(folder, python, TORCH_APP, *arguments, flags=flags, env=ENV, cwd=folder)[0]


def line_of(label):
    lines = TORCH_APP.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {label}"))


def profiler_calls(trace):
    """The innermost operator around each launch, as torch.profiler saw it, with its number of launches."""
    events = [event for event in json.loads(trace.read_text())["traceEvents"] if event.get("ph") == "X"]
    events = [event for event in events if event["name"] == "launch" or event["name"].startswith("aten::")]
    calls, open_calls = {}, []
    for event in sorted(events, key=lambda event: (event["ts"], -event["dur"])):
        open_calls = [call for call in open_calls if call["ts"] + call["dur"] > event["ts"]]
        if event["name"] == "launch":
            calls.setdefault(id(open_calls[-1]), [open_calls[-1], 0])[1] += 1
        else:
            open_calls.append(event)
    keys = "Input Dims", "Input type", "Concrete Inputs"
    return [(call["name"], *(call["args"][key] for key in keys), count) for call, count in calls.values()]


def compare_with_profiler(folder, scenario):
    """Nothing may differ, but shapes may be unknown. Returns the calls by (carried over, has shapes)."""
    capture = play(folder, scenario, folder / "trace.json")
    assert losses(capture) == []
    ours, theirs = query(capture, CALLS), profiler_calls(folder / "trace.json")
    assert [(call[0], call[-1]) for call in ours] == [(call[0], call[-1]) for call in theirs]
    for (name, shapes, types, arguments, carried, _), expected in zip(ours, theirs, strict=True):
        if shapes or not carried:
            assert (name, json.loads(shapes), json.loads(types)) == expected[:3]
        if arguments or not carried:
            for value, wanted in zip(json.loads(arguments), expected[3], strict=True):
                assert value == wanted or (carried and not value and "." in wanted), (name, arguments)
    assert scalar(capture, "SELECT count(*) FROM operator_calls") == len(theirs)
    return Counter((call[4], call[1] is not None) for call in ours)


@pytest.fixture(scope="module")
def threaded(tmp_path_factory):
    return play(tmp_path_factory.mktemp("threaded"), "backward_thread")


def test_steady_steps_are_carried_over_and_equal_the_profilers(tmp_path):
    calls = compare_with_profiler(tmp_path, "steady")
    assert calls[1, True] > 0
    assert calls[1, False] == 0


def test_observed_and_carried_over_steps_are_steps_of_one_loop(tmp_path):
    report = analyze(play(tmp_path, "steady"))
    assert [summary["source"] for summary in report["step_summary"]] == ["loop"]
    assert len([step for step in report["steps"] if step["phase"] == "training"]) == 25


def test_shapes_that_vary_at_each_step_are_all_observed(tmp_path):
    assert set(compare_with_profiler(tmp_path, "varying")) == {(0, True)}


@pytest.mark.parametrize("scenario", ["last_batch", "same_grid", "transposed_unseen", "unusual"])
def test_no_shape_is_stale(tmp_path, scenario):
    calls = compare_with_profiler(tmp_path, scenario)
    assert calls[0, True] + calls[1, True] > 0.85 * calls.total()


def test_the_functions_variables_tell_a_transposed_shape(tmp_path):
    shapes = [call[1] for call in query(play(tmp_path, "transposed"), CALLS)]
    assert len(shapes) == 1601
    assert shapes.pop(1500) in (None, "[[6, 10]]")
    assert set(shapes) <= {None, "[[10, 6]]"}
    assert shapes.count(None) <= 2


def test_padding_in_a_kernels_arguments_is_no_change(tmp_path):
    calls = query(play(tmp_path, "padding"), CALLS)
    assert Counter(call[1] for call in calls) == {"[[10, 6]]": 3000}
    # The burst that finds the padding out is the last that it causes.
    carried = "".join(str(call[4]) for call in calls)
    assert "1" * 16 in carried


def test_modules_have_paths_and_classes(threaded):
    rows = query(
        threaded,
        LINES.format("module, module_class, line, count(*)", "name IN ('aten::addmm', 'aten::tanh')"),
    )
    assert rows == [
        (f"Model.blocks.{block}{child}", module_class, line_of(label), 25)
        for block in (0, 1)
        for child, module_class, label in [
            ("", "Block", "tanh"),
            (".down", "Linear", "down"),
            (".up", "Linear", "up"),
        ]
    ]


def test_backward_kernels_belong_to_the_forward_line(threaded):
    def lines(kernel):
        return query(
            threaded, LINES.format("module, line, count(*)", f"backward = 1 AND kernel = '{kernel}'")
        )

    assert lines("tanh_backward") == [(f"Model.blocks.{block}", line_of("tanh"), 25) for block in (0, 1)]
    assert lines("convolution_backward") == [("Model.stem", line_of("stem"), 25)]
    # A view launches nothing on the way forward.
    assert lines("select_backward") == [("Model", line_of("select"), 25)]
    # PyTorch sums a bias's gradient after the backward function has returned.
    assert lines("sum") == [
        (f"Model.blocks.{block}.{child}", line_of(child), 25) for block in (0, 1) for child in ("down", "up")
    ]
    assert query(threaded, LINES.format("line IS NULL, max(carried_over)", "backward = 1")) == [(0, 1)]


def test_backward_kernels_belong_to_the_callers_range(threaded):
    sql = """SELECT DISTINCT backward, ranges.name FROM dispatches JOIN operator_calls USING (operator_call_id)
             LEFT JOIN ranges USING (range_id) WHERE kernel != 'ones_like' ORDER BY ALL"""
    assert query(threaded, sql) == [(0, None), (1, "backward")]


def test_a_recomputed_module_keeps_its_path_and_line(tmp_path):
    rows = query(play(tmp_path, "recomputed"), LINES.format("module, line, count(*)", "kernel = 'tanh'"))
    assert rows == [(f"Model.blocks.{block}", line_of("tanh"), 4) for block in (0, 1)]


def test_a_graph_keeps_what_captured_it_before_the_window(tmp_path):
    capture = play(tmp_path, "graph", flags=["--range", "replays"])
    columns = "name, shapes, module, line, count(DISTINCT operator_call_id)"
    assert query(capture, LINES.format(columns, "kernel LIKE 'tanh%' AND module = 'Model.blocks.1'")) == [
        ("aten::tanh", "[[4, 10, 24]]", "Model.blocks.1", line_of("tanh"), 3),
        ("aten::tanh_backward", "[[4, 10, 24], [4, 10, 24]]", "Model.blocks.1", line_of("tanh"), 3),
    ]
    assert {call[-1] for call in query(capture, CALLS) if call[0] == "aten::mm"} == {2}


def test_compiled_and_triton_kernels_name_their_source(tmp_path):
    names = query(play(tmp_path, "compiled"), "SELECT name FROM operator_calls ORDER BY name")
    fused = ("inductor::addmm+relu (linear, hidden)",)
    assert names == [fused, fused, (f"triton::scale_rows (torch_app.py:{line_of('triton')})",)]


def test_stacks_off_records_no_operators(tmp_path):
    capture = play(tmp_path, "recomputed", flags=["--stacks", "off"])
    assert scalar(capture, "SELECT count(*) FROM dispatches") > 0
    assert scalar(capture, "SELECT count(*) FROM operator_calls") == 0


@pytest.mark.parametrize(("exports_all", "reason"), [(False, "it lacks"), (True, "unknown layout")])
def test_an_unknown_pytorch_is_a_loss(tmp_path, exports_all, reason):
    source = (Path(__file__).parents[2] / "src/inject/operators/torch.cpp").read_text().split('"')
    symbols = [text for text in source if exports_all and text.startswith(("_ZN", "aoti_"))]
    (tmp_path / "torch.c").write_text(
        "".join(f"int {name}(void) {{ return 0; }}\n" for name in ["any", *symbols])
    )
    run(shutil.which("cc"), "-shared", "-fPIC", "-o", "libtorch_cpu.so", "torch.c", cwd=tmp_path)
    steps = ["ctypes.CDLL('./libtorch_cpu.so')", "for _ in range(100): launch('kernel')"]
    capture, _ = profile(tmp_path, *APP, *steps, flags=["--counters", "off"], env=ENV, cwd=tmp_path)
    assert loss_kinds(capture) == {"no-operators", "no-tensors"}
    assert reason in losses(capture)[0][2] and "reportMemoryUsage" in losses(capture)[1][2]
    assert scalar(capture, "SELECT count(*) FROM dispatches") == 100
