"""Image and signal processing with jax.scipy and jax.image."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.numerics import (
    iterate,
)
from xla_ml.corpus.programs.recipes import (
    in_mode,
    seeded,
    smooth_image,
    variants,
)
from xla_ml.corpus.programs.shapes import f32, f64, u8


@variants((128, 5, 3), (48, 7, 8), (320, 3, 1))
def optical_flow(size: int, window: int, warps: int) -> Call:
    """Dense Lucas-Kanade flow, refined by warping."""
    from jax.scipy import ndimage, signal

    def estimate(before: Array, after: Array) -> Array:
        def pool(x: Array) -> Array:
            return signal.convolve2d(x, jnp.ones((window, window)), "same")

        gy, gx = jnp.gradient(before)
        yy, xy, xx = pool(gy * gy) + 1e-3, pool(gx * gy), pool(gx * gx) + 1e-3

        def refine(flow: Array) -> Array:
            places = list(jnp.indices(before.shape) + flow)
            change = before - ndimage.map_coordinates(after, places, 1, "nearest")
            by, bx = pool(gy * change), pool(gx * change)
            return flow + jnp.stack([xx * by - xy * bx, yy * bx - xy * by]) / (xx * yy - xy**2)

        return iterate(refine, jnp.zeros((2, size, size)), warps)

    scene = smooth_image(size + 1, size + 1)
    return estimate, scene[1:, 1:], scene[:-1, :-1]


@variants((64, 45, "project"), (128, 90, "reconstruct"), (32, 24, "grad"))
def tomography(size: int, views: int, mode: str) -> Call:
    """The Radon transform, and filtered back-projection."""
    from jax.scipy import ndimage

    middle = (size - 1) / 2

    def rotated(angle: Array) -> list[Array]:
        y, x = jnp.indices((size, size)) - middle
        c, s = jnp.cos(angle), jnp.sin(angle)
        return [c * y - s * x + middle, s * y + c * x + middle]

    def project(image: Array, angles: Array) -> Array:
        return jax.vmap(lambda a: ndimage.map_coordinates(image, rotated(a), 1).sum(0))(angles)

    def reconstruct(sinogram: Array, angles: Array) -> Array:
        sharp = jnp.fft.irfft(jnp.fft.rfft(sinogram) * jnp.fft.rfftfreq(size))
        smear = jax.vmap(lambda row, a: ndimage.map_coordinates(row, rotated(a)[1:], 1))
        return smear(sharp, angles).mean(0)

    angles = np.linspace(0, np.pi, views, endpoint=False)
    if mode == "reconstruct":
        return reconstruct, f32(views, size), angles
    return in_mode(mode, project), f32(size, size), angles


@variants((2, 64, 5, "direct", f32), (2, 114, 15, "fft", f32), (1, 2000, 31, "direct", f64))
def deconvolution(rank: int, size: int, blur: int, method: str, real: Any) -> Call:
    """Richardson-Lucy deconvolution of an image or a spectrum."""
    from jax.scipy import signal

    def restore(observed: Array, spread: Array) -> Array:
        def step(x: Array) -> Array:
            ratio = observed / (signal.convolve(x, spread, "same", method) + 1e-6)
            return x * signal.convolve(ratio, jnp.flip(spread), "same", method)

        return iterate(step, jnp.full_like(observed, 0.5), 10)

    spread = np.exp(-np.sum((np.indices((blur,) * rank) / blur * 4 - 2) ** 2, 0))
    return restore, seeded().gamma(4, 0.25, (size,) * rank), spread / spread.sum()


@variants((1, 65536, 5, f32), (256, 512, 3, f32), (1, 4096, 4, f64))
def wavelet_denoising(n: int, t: int, levels: int, real: Any) -> Call:
    """Soft thresholding of CDF 5/3 wavelet coefficients, by lifting."""

    def denoise(x: Array, level: int = 0) -> Array:
        if level == levels:
            return x
        even, odd = x[:, ::2], x[:, 1::2]
        detail = odd - (even + jnp.roll(even, -1, 1)) / 2
        coarse = denoise(even + (detail + jnp.roll(detail, 1, 1)) / 4, level + 1)
        threshold = jnp.abs(detail).mean(1, keepdims=True)
        detail = jnp.sign(detail) * jnp.maximum(jnp.abs(detail) - threshold, 0)
        even = coarse - (detail + jnp.roll(detail, 1, 1)) / 4
        return jnp.stack([even, detail + (even + jnp.roll(even, -1, 1)) / 2], -1).reshape(x.shape)

    return denoise, real(n, t)


@variants((128, "fft"), (512, "matrix"), (64, "matrix"))
def block_compression(size: int, method: str) -> Call:
    """JPEG's lossy path: a colour transform, halved chroma, and quantised 8 by 8 cosines."""
    from jax.scipy import fft

    def compress(plane: Array) -> Array:
        blocks = plane.reshape(len(plane) // 8, 8, -1, 8).transpose(0, 2, 1, 3)
        k = jnp.arange(8)
        basis = jnp.cos(jnp.pi * k[:, None] * (k + 0.5) / 8) * jnp.where(k, 0.5, 8**-0.5)[:, None]
        if method == "fft":
            spectrum = fft.dctn(blocks, axes=(2, 3), norm="ortho")
        else:
            spectrum = jnp.einsum("ui,abij,vj->abuv", basis, blocks, basis)
        steps = spectrum / (8 + 6 * (k[:, None] + k))
        # Rounding as differentiable codecs do it.
        return steps - jnp.sin(2 * jnp.pi * steps) / (2 * jnp.pi)

    def encode(pixels: Array) -> Any:
        to_yuv = jnp.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]])
        yuv = (pixels - 128.0) @ to_yuv.T
        chroma = jax.image.resize(yuv[..., 1:], (size // 2, size // 2, 2), "linear")
        return compress(yuv[..., 0]), jax.vmap(compress, 2)(chroma)

    return encode, u8(size, size, 3)


FAMILIES: list[Family] = [
    optical_flow,
    tomography,
    deconvolution,
    wavelet_denoising,
    block_compression,
]
