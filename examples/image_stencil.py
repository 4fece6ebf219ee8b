"""Finds edges in 8-bit colour images: grey levels, a Sobel stencil and a threshold.

    python examples/image_stencil.py

One Program serves images of different sizes. The same function then runs as PTX on the simulator.
"""

import numpy as np

import fuser


def find_edges(image, threshold):
    colour = image.astype(np.float32)
    grey = np.pad(0.299 * colour[..., 0] + 0.587 * colour[..., 1] + 0.114 * colour[..., 2], 1)
    down = grey[:-2] + 2 * grey[1:-1] + grey[2:]
    across = grey[:, :-2] + 2 * grey[:, 1:-1] + grey[:, 2:]
    dx, dy = down[:, 2:] - down[:, :-2], across[2:] - across[:-2]
    return np.sqrt(dx * dx + dy * dy) > threshold


def disc(height, width):
    y, x = np.ogrid[:height, :width]
    inside = (y - height / 2) ** 2 + (x - width / 2) ** 2 < (height / 3) ** 2
    return inside[..., None] * np.array([255, 160, 40], np.uint8)


def main():
    fused = fuser.jit(find_edges, dynamic=True)
    for image in disc(1080, 1920), disc(720, 1280):
        edges = fused(image, 200.0)
        np.testing.assert_array_equal(edges, find_edges(image, 200.0))
        print(f"{image.shape[1]} x {image.shape[0]}: {edges.sum()} edge pixels, the same values as NumPy")
    print(f"compiles: {fused.cache_info().compiles}\n")
    print(fused.compile(image, 200.0).explain())

    image = disc(96, 128)
    simulated = fuser.jit(find_edges, target="sim").compile(image, 200.0)
    np.testing.assert_array_equal(simulated(image, 200.0), find_edges(image, 200.0))
    print(f"\n{simulated.profile(image, 200.0)}")


if __name__ == "__main__":
    main()
