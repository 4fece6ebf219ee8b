"""Programs of the kinds that tensor compilers get wrong. Each runs its calls, in order, on one function."""

import numpy as np
import pytest
from agreement import check, sample

PROGRAMS = {}


def program(*calls, ulps=0):
    def register(function):
        PROGRAMS[function.__name__] = function, calls, ulps
        return function

    return register


def integers(*shape, low=1, high=9, dtype=np.int64):
    return (sample(*shape, dtype=np.int64) % (high - low) + low).astype(dtype)


def with_nan(x, *places):
    x.flat[list(places)] = np.nan
    return x


@program((sample(1, 1),), (sample(1, 6),), (np.broadcast_to(sample(1, 4), (5, 4)),))
def padding_an_axis_of_one_fills_its_border(x):
    return np.pad(x, ((1, 3), (0, 2)), constant_values=9)


@program(
    (sample(3, 2), sample(3, 1)),
    (sample(2, 19), sample(2, 19, seed=1)),
    (sample(2, 0), sample(2, 1)),
    ulps=16,
)
def a_fill_does_not_pass_through_maths(a, b):
    quotient = np.pad(np.cos(a) / b, ((0, 0), (2, 1)))
    return quotient.ravel(), np.cos(np.pad(a, ((0, 0), (2, 1)))).prod(axis=1)


@program((integers(2, 3), 2), (integers(4, 13), 2), (integers(4, 13), 5))
def cropped_elements_stay_gone(x, k):
    restored = np.pad(x[:, :-k], ((0, 0), (0, k)))
    return restored[:, 2:] - restored[:, :-2]


@program((sample(11), 3, 1), (sample(11), 3, 9), (sample(11), -25, 40), (sample(2), 1, -1))
def each_slice_clamps_by_itself(x, shift, start):
    window = np.roll(x, shift)[start:][:5]
    return -window, window[2:9] + 1


@program((sample(6), sample(4)), (sample(3), sample(4)), (sample(3), sample(1)), (sample(8), sample(1)))
def a_slice_of_one_broadcasts(a, b):
    product = a[1:-1] * b
    return product, product.max()


@program((sample(12),), (sample(3),), (sample(0),))
def empty_pieces_beside_full_ones(x):
    return [piece + 1 for piece in np.split(x, [0, 3, 3, 8])]


@program(*((integers(n, low=-4), integers(m)) for n, m in [(5, 0), (5, 2), (0, 3), (0, 0)]))
def nested_joins_with_empty_operands(a, b):
    inner = np.concatenate([abs(a), b])
    return np.concatenate([b, inner - 1, np.concatenate([inner, b, a])])


@program(
    (sample(2, 4, 12), sample(4, 12)),
    (sample(2, 4, 12), sample(4, 4)),
    (sample(5, 3, 8).swapaxes(0, 1), sample(5, 2)),
)
def a_partial_rotation_may_leave_no_tail(x, weight):
    n = weight.shape[-1]
    rotated = np.concatenate([-x[..., n // 2 : n], x[..., : n // 2]], axis=-1)
    return np.concatenate([x[..., :n] + rotated * weight, x[..., n:]], axis=-1)


@program((sample(5, 36), 3), (sample(2, 24), 4), (sample(5, 36), 1))
def sibling_slices_are_reshaped_apart(x, heads):
    q, k, v = (part.reshape(x.shape[0], heads, -1) for part in np.split(x, 3, axis=1))
    return q.swapaxes(0, 1) - 1, k.transpose(1, 2, 0) * 3, v


@program((sample(3, 8, 7), 2), (sample(3, 8, 7), 8), (sample(1, 5, 1), 1), ulps=32)
def an_unused_statistic_after_a_reshape(x, groups):
    grouped = x.reshape(x.shape[0], groups, -1, x.shape[2])
    grouped.mean(axis=(2, 3))
    return grouped.std(axis=(2, 3), keepdims=True)


@program((sample(264), 8), (sample(259), 3), (sample(265)[1:], 8), (sample(261, dtype=np.float16), 5))
def an_offset_breaks_alignment(x, start):
    return x[start:] + 1


@program((sample(128, 17),), (sample(131, 17),), (sample(2, 65),), ulps=32)
def spare_lanes_add_nothing(x):
    y = np.cos(x) + 2
    return y.sum(axis=0), y.min(axis=1)


@program((sample(3, 5, 67, 2, 7),), (sample(1, 2, 35, 3, 3),), (sample(2, 37, 1, 1, 29),))
def a_transpose_of_short_odd_axes(x):
    return x.transpose(4, 3, 2, 1, 0) + 1


@program(*((sample(3, 10), limit) for limit in (0.5, 1.25, -0.0, 0.5)))
def a_float_is_not_baked_in(x, limit):
    return np.minimum(x[:, :5], limit) - np.maximum(x[:, 5:], -2 * limit)


@program(
    (sample(11, 3, 8, dtype=np.float16), integers(4, high=11)),
    (sample(6, 2, 7, dtype=np.float16), integers(3, 2, high=6)),
    (sample(11, 1, 8, dtype=np.float16), integers(9, high=11, dtype=np.int16)[::-3]),
)
def a_gather_from_a_strided_view(x, ids):
    return x[:, -1].take(ids, axis=0), x[:, 0, ::-2][ids]


@program(
    (sample(3, 6), integers(3, 4, low=-6, high=0)),
    (sample(6, 3).T, integers(3, 11, low=-6, high=6)),
    (sample(4, 2), integers(1, 3, low=-2, high=2, dtype=np.int8)),
)
def a_negative_index_stays_in_its_row(x, ids):
    return np.take_along_axis(x, ids, axis=-1)


@program((sample(4), sample(2, 5)), (sample(11), sample(7, 3)), (sample(1), sample(1, 6)))
def index_arithmetic_goes_negative_under_a_join(v, m):
    joined = np.concatenate([np.tile(v, 3), m[::-1].T.ravel(), v.repeat(2)])
    return joined - 1, np.roll(joined, 5)[::-2]


@program(
    (with_nan(sample(3, 35), 0, 51, 104), sample(35)),
    (sample(2, 4), with_nan(sample(4), 2)),
    (with_nan(sample(3, 1, dtype=np.float64), 1), sample(1, dtype=np.float64)),
)
def nan_wins_comparisons(x, y):
    return x.min(axis=-1), x.max(axis=-1), np.minimum(x, y), np.maximum(y, x)


@program((sample(4, 7) * 300,), (sample(13, 2).T * 300,), (sample(3, 3) * 1e-6,))
def a_round_trip_through_a_half_rounds(x):
    rounded = x.astype(np.float16).astype(x.dtype)
    return rounded, x - rounded, rounded.max(axis=1)


@program(
    (sample(2, 3, dtype=np.float16), sample(2, 0)),
    (sample(2, 3, dtype=np.float16), sample(2, 4)),
    (sample(2, 3, dtype=np.int32), sample(2, 0)),
    (sample(4, 2, dtype=bool), sample(4, 0, dtype=np.uint8)),
)
def an_empty_operand_still_promotes(a, b):
    return np.concatenate([b, a], axis=1) * 5


@pytest.mark.parametrize("dynamic", [None, False, True])
@pytest.mark.parametrize("name", PROGRAMS)
def test_agrees_with_numpy(name, dynamic, target):
    function, calls, ulps = PROGRAMS[name]
    check(function, *calls, target=target, dynamic=dynamic, ulps=ulps)
