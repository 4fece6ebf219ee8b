"""The input layer of a recommender: 26 embedding tables, looked up and joined in one launch.

    python examples/embedding_layer.py

The tables differ in length and width. They are neither copied nor joined, and each keeps its own bounds.
"""

import numpy as np

import fuser


def embed(ids, tables):
    return np.concatenate([table[ids[:, feature]] for feature, table in enumerate(tables)], axis=1)


def main():
    random = np.random.default_rng(0)
    lengths = 1000 * np.arange(1, 27)
    tables = [random.standard_normal((n, 16 if n < 10_000 else 64), np.float32) for n in lengths]
    ids = random.integers(0, lengths, (4096, len(tables)))

    fused = fuser.jit(embed)
    result = fused(ids, tables)
    np.testing.assert_array_equal(result, embed(ids, tables))
    print(f"{len(tables)} tables to {result.dtype}{list(result.shape)}: the same values as NumPy\n")
    print(fused.compile(ids, tables).explain())

    ids[7, 2] = len(tables[2])
    try:
        fused(ids, tables)
    except IndexError as error:
        print(f"\nIndexError: {error}")


if __name__ == "__main__":
    main()
