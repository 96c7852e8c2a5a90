"""Signal processing, imaging and linear algebra in jax.scipy and jax.numpy."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import images, normal, random_key
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import variants
from xla_ml.corpus.programs.shapes import f64


@variants((1,), (32,))
def spectral_gate(clips: int) -> Call:
    """Removes the noise from audio by masking its short-time Fourier transform."""
    from jax.scipy import signal

    def clean(audio: Any) -> Any:
        spectrum = signal.stft(audio, nperseg=512, noverlap=384)[2]
        level = 20 * jnp.log10(abs(spectrum) + 1e-6)
        mask = jax.nn.sigmoid(level - level.mean() - 1.5 * level.std())
        mask = signal.convolve2d(mask, jnp.ones((3, 5)) / 15, "same")
        audio = signal.istft(spectrum * mask, nperseg=512, noverlap=384)[1]
        return audio, signal.welch(audio, nperseg=1024)[1]

    chirp = np.sin(2000 * np.linspace(0, 2, 32000) ** 2).astype(np.float32)
    return jax.vmap(clean), chirp + 0.3 * normal(0, clips, 32000)


@variants(())
def deconvolve() -> Call:
    """Richardson-Lucy deblurring of a picture, which is then rotated."""
    from jax.scipy import ndimage, signal

    def restore(picture: Any, blur: Any, angle: Any) -> Any:
        def improve(_: Any, guess: Any) -> Any:
            ratio = picture / (signal.fftconvolve(guess, blur, "same") + 1e-6)
            return guess * signal.fftconvolve(ratio, blur[::-1, ::-1], "same")

        sharp = jax.lax.fori_loop(0, 10, improve, jnp.full_like(picture, 0.5))
        y, x = jnp.indices(picture.shape) - 240.0
        cos, sin = jnp.cos(angle), jnp.sin(angle)
        return ndimage.map_coordinates(sharp, [cos * y - sin * x + 240, sin * y + cos * x + 240], 1)

    blur = np.outer(np.hanning(21), np.hanning(21)).astype(np.float32)
    return restore, images(1, 480, 1)[0, ..., 0], blur / blur.sum(), np.array(0.3, np.float32)


@variants(())
def retrieval() -> Call:
    """Top-k search among embeddings reduced by randomised PCA, with a look-up on the host."""
    from jax.scipy import linalg

    def identifiers(rows: Any) -> Any:
        return np.asarray(rows, np.int32) * 7 + 1000

    def search(table: Any, queries: Any, key: Any) -> Any:
        centre = table.mean(0)
        table -= centre
        sketch = linalg.qr(table @ jax.random.normal(key, (192, 64)), mode="economic")[0]
        basis = linalg.svd(sketch.T @ table, full_matrices=False)[2][:48].T
        table, queries = table @ basis, (queries - centre) @ basis
        scores, rows = jax.lax.top_k(queries @ table.T / jnp.linalg.norm(table, axis=1), 10)
        return scores, jax.pure_callback(
            identifiers, jax.ShapeDtypeStruct(rows.shape, rows.dtype), rows
        )

    spread = np.geomspace(1, 0.01, 192, dtype=np.float32)
    return search, normal(0, 20000, 192) * spread, normal(1, 256, 192) * spread, random_key()


@variants((f64,))
def regulators(real: Any) -> Call:
    """Discretises many small linear systems, and finds their optimal feedback gains."""
    from jax.scipy import linalg

    dtype = real().dtype

    def design(system: Any) -> Any:
        a, b = jnp.split(linalg.expm(0.1 * jnp.pad(system, ((0, 2), (0, 0))))[:6], [6], 1)

        def riccati(cost: Any, _: Any) -> Any:
            gain = linalg.solve(jnp.eye(2) + b.T @ cost @ b, b.T @ cost @ a, assume_a="pos")
            closed = a - b @ gain
            return jnp.eye(6) + gain.T @ gain + closed.T @ cost @ closed, gain

        cost, gains = jax.lax.scan(riccati, jnp.eye(6), length=50)
        return gains[-1], linalg.eigh(cost, eigvals_only=True)

    return jax.vmap(design), 0.4 * normal(0, 256, 6, 8, dtype=dtype)


def _complex(seed: int, *shape: int) -> np.ndarray:
    return normal(seed, *shape) + 1j * normal(seed + 1, *shape)


@variants((24, 2000), (64, 512), (200, 6000))
def filter_design(order: int, frequencies: int) -> Call:
    """A gradient step that fits the poles and residues of a filter to a frequency response."""

    def misfit(model: Any, points: Any, wanted: Any) -> Any:
        poles, residues = model
        response = (residues / (1 - poles * points[:, None])).sum(-1)
        return jnp.mean(abs(response - wanted) ** 2)

    def step(model: Any, points: Any, wanted: Any) -> Any:
        value, slopes = jax.value_and_grad(misfit)(model, points, wanted)
        return value, jax.tree.map(lambda x, slope: x - 1e-3 * slope.conj(), model, slopes)

    points = np.exp(-1j * np.linspace(0, np.pi, frequencies, dtype=np.float32))
    return step, (0.15 * _complex(0, order), _complex(2, order)), points, _complex(4, frequencies)


@variants((48, 4000), (400, 1500))
def holography(sources: int, pixels: int) -> Call:
    """The sound pressure of an array of transducers, and its focus's gradient by their phases."""

    def focus(phases: Any, places: Any, screen: Any) -> Any:
        distances = jnp.linalg.norm(screen[:, None] - places, axis=-1)
        pressure = (jnp.exp(1j * (40 * distances + phases)) / distances).sum(1)
        return -jnp.log(abs(pressure[0]) ** 2 / jnp.mean(abs(pressure) ** 2))

    screen = normal(2, pixels, 3) + np.array([0, 0, 9], np.float32)
    return jax.value_and_grad(focus), normal(0, sources), normal(1, sources, 3), screen


@variants((40, 64), (600, 1))
def polynomial_roots(degree: int, count: int) -> Call:
    """All roots of polynomials at once, by Aberth's iteration."""

    def roots(coefficients: Any) -> Any:
        def improve(_: Any, z: Any) -> Any:
            newton = jnp.polyval(coefficients, z) / jnp.polyval(jnp.polyder(coefficients), z)
            gaps = z[:, None] - z + jnp.eye(degree)
            return z - newton / (1 - newton * ((1 / gaps).sum(1) - 1))

        start = jnp.exp(2j * jnp.pi * (jnp.arange(degree) + 0.3) / degree)
        return jax.lax.fori_loop(0, 15, improve, start)

    coefficients = 0.3 / degree * _complex(0, count, degree + 1)
    coefficients[:, 0], coefficients[:, -1] = 1, -1
    return jax.vmap(roots), coefficients


@variants((16, 128, 181), (64, 48, 720))
def beamforming(microphones: int, bins: int, angles: int) -> Call:
    """The power that a line of microphones hears from each direction, with phases alone."""

    def power(spectra: Any, delays: Any) -> Any:
        steering = jnp.exp(-1j * jnp.arange(bins)[:, None] * delays[:, None])
        beams = (steering * spectra / abs(spectra)).sum(-1)
        return (beams * beams.conj()).real.sum(1)

    delays = np.outer(np.cos(np.linspace(0, np.pi, angles)), 0.02 * np.arange(microphones))
    return power, _complex(0, bins, microphones), delays.astype(np.float32)


APPLICATIONS: list[Family] = [
    spectral_gate,
    deconvolve,
    retrieval,
    regulators,
    filter_design,
    holography,
    polynomial_roots,
    beamforming,
]
