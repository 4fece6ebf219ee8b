"""Each op against PyTorch, many to a fusion."""

import math

import pytest
import torch
from nvfuser_checks import agree, defined
from torch.nn import functional

from fuser.nvfuser import DataType

EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 1e-30, 3.7, math.inf, -math.inf, math.nan]
FUNCTIONS = "acos acosh asin asinh atan atanh cos cosh exp exp2 expm1 log log10 log1p log2 reciprocal rsqrt"
FUNCTIONS += " sigmoid sin sinh sqrt tan tanh abs neg isfinite isinf isnan isreal"
REAL_FUNCTIONS = "ceil floor frac round trunc erf erfc erfinv lgamma relu sign signbit isneginf isposinf"
COMPARISONS = "eq ne lt le gt ge logical_and logical_or maximum minimum add sub mul pow fmod remainder"


def by_name(ops, names, ours, theirs):
    return [(getattr(ops, name)(*ours), getattr(torch, name)(*theirs)) for name in names.split()]


def test_functions_of_floats():
    x, y = torch.cartesian_prod(torch.tensor(EDGES), torch.tensor(EDGES)).T.contiguous()

    def cases(ops, a, b):
        yield from by_name(ops, f"{FUNCTIONS} {REAL_FUNCTIONS} logical_not", [a], [x])
        yield from by_name(ops, f"{COMPARISONS} atan2 nextafter div", [a, b], [x, y])
        yield ops.silu(a), functional.silu(x)
        yield ops.clamp(a, -1, 0.75), x.clamp(-1, 0.75)
        yield ops.threshold(a, 0.5, 9), functional.threshold(x, 0.5, 9)
        yield ops.addcmul(a, b, b, 0.5), torch.addcmul(x, y, y, value=0.5)
        yield ops.sub_alpha(a, b, 2), torch.sub(x, y, alpha=2)
        yield ops.lerp(a, 2.0, b), torch.lerp(x, torch.tensor(2.0), y)

    agree(cases, [x, y])


def test_what_a_tolerance_would_hide():
    x = torch.tensor([1e-300, 1e-20, 1e-9, 0.3, 1.0, 1.999, 0.0, 2.0], dtype=torch.float64)

    def cases(ops, a):
        yield ops.erfcinv(a), -torch.special.ndtri(x / 2) / math.sqrt(2)
        yield ops.sub(ops.nextafter(a, 1.0), a), x.nextafter(torch.ones_like(x)) - x

    agree(cases, [x], rtol=1e-13, atol=0)


def test_functions_of_integers():
    numbers = torch.tensor([1, -1, 2, -7, 12, 30, 1836311903, 1134903170, -(2**31) + 1], dtype=torch.int32)
    x, y = torch.cartesian_prod(functional.pad(numbers, [0, 1]), numbers).T.contiguous()

    def cases(ops, a, b):
        yield from by_name(ops, f"{COMPARISONS} gcd bitwise_and bitwise_or bitwise_xor", [a, b], [x, y])
        yield from by_name(ops, "abs neg sign signbit bitwise_not relu floor sqrt", [a], [x])
        count = ops.bitwise_and(b, 31)
        yield from by_name(ops, "bitwise_left_shift bitwise_right_shift", [a, count], [x, y & 31])
        yield ops.logical_right_shift(a, count), ((x.long() % 2**32) >> (y & 31)).int()
        yield ops.div(a, b), x.div(y, rounding_mode="trunc")
        yield ops.ceildiv(a, b), (x.double() / y).ceil().int()
        yield ops.mod(a, b), x.fmod(y)
        yield ops.truediv(a, b), x / y
        yield ops.pow(a, -1), x.pow(torch.tensor([-1], dtype=torch.int32))

    agree(cases, [x, y])


def test_complex_numbers():
    z, w = torch.randn(2, 3, 8, dtype=torch.complex64) * 2
    w = w.conj()

    def cases(ops, a, b, c):
        yield from by_name(ops, f"{FUNCTIONS} real imag", [a], [z])
        yield from by_name(ops, "add sub mul div eq ne", [a, b], [z, w])
        yield ops.mul(ops.real(a), c), z.real * (2 - 1j)
        yield ops.complex(ops.imag(a), ops.real(b)), torch.complex(z.imag, w.real)
        yield ops.pad(ops.permute(a, [1, 0]), [1, 0], 1j), torch.cat([torch.full((8, 1), 1j), z.T], 1)
        yield ops.linear(a, b), z @ w.T
        yield from zip(ops.var_mean(a, [1]), torch.var_mean(z, 1))

    agree(cases, [z, w, 2 - 1j], rtol=1e-5, atol=1e-5)


def test_inverse_functions_on_their_cuts_and_at_infinity():
    parts = torch.tensor([0.0, -0.0, 1e-3, 1.0, -1.0, 2.5, -2.5, math.inf, -math.inf])
    z = torch.view_as_complex(torch.cartesian_prod(parts, parts))
    agree(lambda ops, a: by_name(ops, "acos acosh atan atanh", [a], [z]), [z])


def test_promotion():
    def script(fd):
        def tensor(name, rank=1):
            return fd.define_tensor([-1] * rank, dtype=DataType[name])

        ops, half, whole, flag = fd.ops, tensor("Half"), tensor("Int32"), tensor("Bool")
        for value, name in [
            (ops.mul(whole, 0.5), "Double"),
            (ops.mul(whole, fd.define_scalar(0.5, DataType.Half)), "Float"),
            (ops.add(whole, 1), "Int32"),
            (ops.add(flag, 1), "Int"),
            (ops.add(tensor("Float"), tensor("Double", 0)), "Float"),
            (ops.add(tensor("Float", 0), 1.0), "Float"),
            (ops.add(whole, tensor("Double", 0)), "Double"),
            (ops.add(half, 1j), "ComplexFloat"),
            (ops.add(tensor("Double"), tensor("ComplexFloat")), "ComplexDouble"),
            (ops.neg(half), "Float"),
            (ops.abs(half), "Half"),
            (ops.exp(flag), "Float"),
            (ops.where(flag, half, 0.0), "Half"),
            (ops.where(flag, half, tensor("BFloat16")), "Float"),
            (ops.sum(flag), "Int"),
            (ops.sum(half), "Half"),
            (ops.max(whole), "Int32"),
        ]:
            assert value.dtype() == DataType[name]
        assert not ops.add(half.size(0), 1).is_tensor()

    defined(script)


def test_eight_bit_floats():
    x = torch.tensor([0.0, 2.0**-127, 1e-38, 0.3, 1.5, 3.0, -5.3, 440.0, math.nan])
    formats = [DataType.Float8_e4m3fn, DataType.Float8_e5m2, DataType.Float8_e8m0fnu]
    narrow = [x.to(dtype.in_torch) for dtype in formats]

    def script(fd, wide, *stored):
        yield from (fd.ops.cast(wide, dtype) for dtype in formats)
        yield from (fd.ops.mul(each, 1) for each in stored)

    outputs = defined(script, [x, *narrow]).execute([x, *narrow])
    assert [each.dtype for each in outputs] == [each.dtype for each in narrow] + [torch.float32] * 3
    for ours, theirs in zip(outputs, narrow * 2):
        torch.testing.assert_close(ours.float(), theirs.float(), rtol=0, atol=0, equal_nan=True)


def test_movement(target):
    x, column = torch.randn(2, 3, 4), torch.randn(3, 1).expand(3, 5)

    def cases(ops, given, c, n):
        a = ops.add(given, 0.0)  # Or some outputs would be views of the input.
        yield ops.reshape(a, [n, -1]), x.reshape(2, -1)
        yield ops.permute(a, [-1, 0, 1]), x.permute(2, 0, 1)
        yield (
            ops.expand(ops.broadcast(a, [False, True, False, False]), [-1, n, 3, 4]),
            x[:, None].expand(-1, 2, 3, 4),
        )
        yield ops.squeeze(c, [1], squeeze_expanded=True), column[:, 0]
        yield ops.slice(a, [0, 1, ops.neg(n)], [9, 1, 4]), x[:, 1:1, -2:]
        yield ops.slice(a, [1, n, 1], [2, 3, 99]), x[1:, 2:, 1:]
        yield ops.select(a, n, 1), x[:, 2]
        yield ops.pad(a, [n, -1, 0, 1]), functional.pad(x, [2, -1, 0, 1])
        yield ops.cat([ops.pad(a, [0, 4]), ops.pad(a, [4, 0])], 2, manual_padding=True), torch.cat([x, x], 2)
        yield ops.triu(a, -1), x.triu(-1)
        yield ops.full([n, 3], 2.5, DataType.Int32), torch.full((2, 3), 2, dtype=torch.int32)
        yield ops.iota(a.size(2), 0.5, 2.0, DataType.Float), torch.tensor([0.5, 2.5, 4.5, 6.5])

    agree(cases, [x, column, 2], target)


def test_reductions_scans_and_sorts():
    x = torch.randint(1, 4, (3, 20)).float()

    def cases(ops, a, k):
        yield ops.sum(a), x.sum()
        yield ops.sum(ops.gt(a, 1), dim=0), (x > 1).sum(0)
        yield ops.prod(a, 0, True, DataType.Double), x.double().prod(0, True)
        yield ops.max(a, [-1]), x.amax(1)
        yield ops.min(a, 0), x.amin(0)
        yield ops.var(a, [1], 2), x.var(1, correction=2)
        yield from zip(ops.welford(a, [1]), (x.mean(1), x.var(1) * 19, torch.full([3], 20)))
        yield from ((ops.cumsum(a, 1), x.cumsum(1)), (ops.cumprod(a, 0), x.cumprod(0)))
        yield from ((ops.cummax(a, 1), x.cummax(1).values), (ops.cummin(a, 1), x.cummin(1).values))
        yield ops.argsort(a, 0), x.argsort(dim=0, stable=True)
        yield from zip(ops.topk(a, k), (each[:, :7] for each in x.sort(descending=True, stable=True)))

    agree(cases, [x, 7])


def test_gathers_and_scatters():
    x, index, source = torch.randn(5, 4), torch.tensor([[4, 0, 2], [1, 3, 0]]), torch.randn(3, 3)
    rows = index.flatten()

    def cases(ops, a, at, new):
        flat = ops.reshape(at, [6])
        yield ops.index_select(a, ops.cast(flat, DataType.Int32), 0), x[rows]
        yield ops.index_select(a, ops.broadcast(flat, [False, True]), 0), x[rows]
        yield ops.gather(a, at, 0), x.gather(0, index)
        yield ops.take_along_axis(a, ops.reshape(at, [6, 1]), 0), x[rows]
        yield ops.scatter(a, at, new, 0), x.scatter(0, index, source)
        yield ops.scatter(a, at, 7, 0), x.scatter(0, index, 7)
        yield ops.index_put_accumulate(a, flat, ops.index_select(a, flat, 0)), x.index_add(0, rows, x[rows])
        yield ops.embedding_fwd(at, a, 1), x[index]
        yield ops.embedding_fwd(at, a, None, 3.0, 1.0), functional.embedding(index, x.clone(), None, 3.0, 1.0)

    fd = agree(cases, [x, index, source])
    with pytest.raises(IndexError, match="<string>"):
        fd.execute([x, index + 1, source])


def test_products():
    x, w, v, ends = torch.randn(2, 80, 70), torch.randn(70, 60), torch.randn(70), torch.tensor([25, 60])

    def cases(ops, a, b, c, offsets):
        yield ops.matmul(a, b), x @ w
        yield ops.matmul(c, c), v @ v
        yield ops.linear(c, ops.permute(b, [1, 0]), ops.select(b, 0, 0)), v @ w + w[0]
        yield ops.grouped_mm(a, b, offsets), torch.cat([x[0] @ w[:, :25], x[1] @ w[:, 25:]], 1)

    fd = agree(cases, [x, w, v, ends], rtol=1e-4, atol=1e-4)
    assert "library step" in fd.compile([x, w, v, ends]).explain()


def test_scaled_products_and_random_tensors_like_another():
    x, scale = torch.randn(4, 4).to(torch.float8_e4m3fn), torch.rand(4, 1)

    def script(fd, a, rows):
        product, _, _ = fd.ops.scaled_mm(a, a, rows, fd.ops.permute(rows, [1, 0]), dtype=DataType.Float)
        return product, fd.ops.rand_like(product), fd.ops.randn_like(rows)

    product, uniform, normal = defined(script, [x, scale]).validate([x, scale])
    torch.testing.assert_close(product, x.float() @ x.float() * scale * scale.T)
    assert (uniform.shape, normal.shape) == ((4, 4), (4, 1)) and 0 <= uniform.min() < uniform.max() < 1


def test_attention_and_its_gradients():
    q, k, v, grad = torch.randn(4, 1, 2, 20, 24).unbind()
    leaves = [each.clone().requires_grad_() for each in (q, k, v)]
    expected = functional.scaled_dot_product_attention(*leaves, is_causal=True)
    gradients = torch.autograd.grad(expected, leaves, grad)

    def cases(ops, query, key, value, upstream):
        output, log_sumexp, *state = ops.sdpfa_fwd(query, key, value, is_causal=True)
        yield output, expected.detach()
        yield from zip(
            ops.sdpfa_bwd(upstream, query, key, value, output, log_sumexp, 0.0, True, *state), gradients
        )

    agree(cases, [q, k, v, grad])


def test_random_numbers_follow_their_seeds():
    def script(fd, seed):
        yield fd.ops.uniform(2.0, 6.0, [20000])
        yield fd.ops.normal(1.0, 3.0, [20000], dtype=DataType.Double)
        yield fd.ops.uniform(0.0, 1.0, [20000], rng_seed=seed, rng_offset=0, dtype=DataType.BFloat16)

    fd = defined(script, [5])
    torch.manual_seed(1)
    uniform, normal, seeded = fd.validate([5])
    assert 2 <= uniform.min() < 2.01 and 5.99 < uniform.max() <= 6 and seeded.max() < 1
    assert abs(uniform.mean() - 4) < 0.05 and abs(normal.mean() - 1) < 0.1 and abs(normal.std() - 3) < 0.1
    assert abs(torch.corrcoef(torch.stack([uniform, normal.float(), seeded.float()])).triu(1)).max() < 0.03
    assert [*map(torch.equal, fd.execute([5]), (uniform, normal, seeded))] == [False, False, True]
    torch.manual_seed(1)
    assert [*map(torch.equal, fd.execute([6]), (uniform, normal, seeded))] == [True, True, False]
    assert fd.cache_info().compiles == 1
