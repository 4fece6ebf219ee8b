"""Programs that the fuzzer once found to fail, as it shrank them."""

from fuzz.case import Array, check


def test_gather_whose_indices_are_the_same_in_every_lane(target):
    indices = Array("int64", (3, 2), steps=(0, 1))
    check(lambda ids, x: [x[:, ids % 2]], [indices, Array("float32", (9, 2))], target=target)
