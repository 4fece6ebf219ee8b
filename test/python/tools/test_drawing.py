import re

import numpy as np
import pytest
from agreement import sample

import fuser
from fuser.transforms.driver.drawing import draw

STRING = r'"(?:[^"\\\n]|\\[\\"n])*"'


class Graph:
    """Reads back the few statements that a drawing is made of, and refuses anything else."""

    def __init__(self, source):
        self.nodes, self.clusters, self.edges = {}, [], []
        first, graph, _, *lines, last = map(str.strip, source.rstrip().split("\n"))
        assert (first, last) == ("digraph {", "}")
        self.title = re.fullmatch(rf"graph \[label=({STRING}), [^\]]*\]", graph)[1]
        inside = []
        for line in lines:
            if match := re.fullmatch(rf"subgraph cluster\d+ {{ label=({STRING}); [\w=; ]*", line):
                inside.append(match[1][1:-1].split("\\n")[0])
                self.clusters.append(tuple(inside))
            elif match := re.fullmatch(rf"(n\d+) \[label=({STRING})(, [^\]]*)?\]", line):
                self.nodes[match[1]] = match[2][1:-1].split("\\n")[0], inside[-1] if inside else None
            elif match := re.fullmatch(r"(n\d+) -> (n\d+)", line):
                self.edges.append((self.nodes[match[1]], self.nodes[match[2]]))
            else:
                assert line == "}"
                inside.pop()
        assert not inside


def stencil(x):
    t = np.sin(x)
    return t[:, 1:] + t[:, :-1]


def drawn(strategy):
    program = fuser.jit(stencil, target="cuda").compile(sample(64, 512))
    extra = {"--recompute": f" strategy={strategy}"}
    return Graph(draw(program.ir(), [flag + extra.get(flag.split("=")[0], "") for flag in program.pipeline]))


def test_ops_lie_in_their_kernel_and_arrays_outside():
    graph = Graph(fuser.jit(lambda x, y: np.exp(x) * 2 + y).compile(sample(8), sample(8)).graphviz())
    ((kernel,),) = graph.clusters
    assert kernel.endswith(": pointwise")
    assert graph.edges == [
        (("argument 0", None), ("math.exp", kernel)),
        (("math.exp", kernel), ("arith.mulf", kernel)),
        (("arith.mulf", kernel), ("arith.addf", kernel)),
        (("argument 1", None), ("arith.addf", kernel)),
        (("arith.addf", kernel), ("result 0", None)),
    ]


def test_a_clone_is_marked_as_recomputed():
    names = [name for name, _ in drawn("recompute").nodes.values()]
    assert (names.count("math.sin"), names.count("math.sin, recomputed")) == (1, 1)


def test_a_stage_feeds_both_users():
    users = [target for (source, _), (target, _) in drawn("stage").edges if source == "staged"]
    assert users == ["slice", "slice"]


def test_a_cut_lies_between_two_kernels():
    graph = drawn("cut")
    (first,), (second,) = graph.clusters
    assert (("math.sin", first), ("cut", None)) in graph.edges
    assert graph.edges.count((("cut", None), ("slice", second))) == 2


def test_members_nest_in_a_horizontal_kernel():
    program = fuser.jit(lambda a, b: (a + 1, b + 1)).compile(sample(8), sample(3, 5))
    outer, *members = Graph(program.graphviz()).clusters
    assert outer[0].endswith(": horizontal")
    assert [member[0] for member in members] == [outer[0]] * 2


def test_dynamic_sizes_and_empty_results():
    source = fuser.jit(lambda x, n: (x[:n] + 1, x[:0]), dynamic=True).compile(sample(9, 4), 3).graphviz()
    assert "f32[?, ?]" in source
    assert {"result 0", "result 1"} <= {target for _, (target, _) in Graph(source).edges}


@pytest.mark.parametrize(
    "name", ['a"b', "back\\", "two\nlines }", "é→ &lt; <b>", "\\N\0\ud800", "x" * 20_000]
)
def test_any_function_or_file_name_is_safe(name):
    scope = {"np": np}
    exec(compile("def f(x): return np.sin(x)", name.replace("\0\ud800", "") + ".py", "exec"), scope)
    scope["f"].__name__ = scope["f"].__qualname__ = name
    source = fuser.jit(scope["f"]).compile(sample(4)).graphviz()
    assert "math.sin" in {name for name, _ in Graph(source).nodes.values()}
    assert not re.search("&(?!amp;)", source)
    assert len(source.encode()) < 4000
