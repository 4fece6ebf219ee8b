"""Small Hugging Face models, against eager PyTorch."""

import pytest
import torch

from fuser.torch_backend import reporting

transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.usefixtures("default_device")

LAYERS = 1
VOCABULARY = 120


def llama(layers=LAYERS):
    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=layers,
        num_attention_heads=4,
        num_key_value_heads=2,
    )
    return transformers.LlamaForCausalLM(config)


def gpt2():
    config = transformers.GPT2Config(
        vocab_size=VOCABULARY, n_embd=48, n_layer=LAYERS, n_head=3, bos_token_id=1, eos_token_id=2
    )
    return transformers.GPT2LMHeadModel(config)


def bert():
    config = transformers.BertConfig(
        vocab_size=VOCABULARY,
        hidden_size=48,
        intermediate_size=80,
        num_hidden_layers=LAYERS,
        num_attention_heads=3,
    )
    return transformers.BertForMaskedLM(config)


def loss_and_gradients(model, tokens):
    mask = torch.ones_like(tokens)
    mask[1, -2:] = 0
    output = model(tokens, attention_mask=mask, labels=tokens)
    return output.logits, output.loss, torch.autograd.grad(output.loss, list(model.parameters()))


@pytest.mark.parametrize(
    "make", [gpt2, *(pytest.param(make, marks=pytest.mark.long) for make in (llama, bert))]
)
def test_outputs_and_gradients_at_two_lengths(make):
    model = make().eval()
    compiled = torch.compile(model, backend="fuser")
    with reporting() as report:
        for length in 7, 18:  # The first is compiled for its sizes, and the second for any length.
            tokens = torch.randint(3, VOCABULARY, (2, length))
            actual, expected = loss_and_gradients(compiled, tokens), loss_and_gradients(model, tokens)
            torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5)
    assert {graph.kind for graph in report.graphs} == {"forward", "backward"}
    assert report.fused_fraction >= 0.9, report


def regions_with(graph, *ops):
    return {fused: uses for fused, uses in graph.regions.items() if set(ops) <= set(fused.region.ops)}


def test_each_llama_block_is_one_kernel():
    layers = 3
    model = llama(layers).eval()
    tokens = torch.randint(3, VOCABULARY, (2, 9))
    with torch.no_grad(), reporting() as report:
        logits = torch.compile(model, backend="fuser", fullgraph=True)(tokens, use_cache=False).logits
        torch.testing.assert_close(logits, model(tokens).logits)
    (graph,) = report.graphs
    assert report.fused_fraction >= 0.9, report

    norms = regions_with(graph, "pow", "mean", "rsqrt", "mul")
    assert sum(norms.values()) == 2 * layers + 1
    assert all(fused.region.ops[-2:] == ["mul", "mul"] for fused in norms)
    gates = regions_with(graph, "sigmoid")
    assert [(fused.region.ops, uses) for fused, uses in gates.items()] == [
        (["sigmoid", "mul", "mul"], layers)
    ]
    for fused in *norms, *gates:
        assert [len(program.kernels) for program in fused.programs] == [1], report

    # A region rotates both the queries and the keys. The first also computes the angles and the mask.
    ropes = regions_with(graph, "neg", "cat", "mul", "add")
    assert sum(ropes.values()) == layers
    for fused in ropes:
        assert fused.region.ops.count("neg") == 2
        (program,) = fused.programs
        plan = program._artifact.plan
        scans = [kernel for kernel in program.kernels if kernel.schedule == "scan"]
        assert len(plan.buffers) == len(plan.results) + len(scans), "a rotation is cut in two"
        assert len(program.kernels) <= len(fused.region.outputs)
    assert (len(norms), len(ropes)) == (3, 2), "only the first and last layers differ from the rest"


def test_generation_does_not_compile_for_each_token():
    model = llama().to(torch.bfloat16).eval()
    prompt = torch.randint(3, VOCABULARY, (1, 6))

    def generate(count):
        return model.generate(prompt, min_new_tokens=count, max_new_tokens=count, do_sample=False)

    expected = generate(40)
    model.forward = torch.compile(model.forward, backend="fuser")
    with reporting() as report:
        generate(4)
        warm = len(report.graphs), report.compiles
        assert torch.equal(generate(40), expected)
    assert (len(report.graphs), report.compiles) == warm
