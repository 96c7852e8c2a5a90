"""jaxwt: wavelet transforms."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import drawn
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import seeded, smooth_image, variants


@variants(())
def image_denoising() -> Call:
    """Noisy images after soft thresholding of their Daubechies coefficients (BayesShrink)."""
    import jaxwt

    def denoise(images: Any) -> Any:
        coarse, *details = jaxwt.wavedec2(images, "db4", level=3)
        noise = (jnp.median(jnp.abs(details[-1][-1]), (1, 2), keepdims=True) / 0.6745) ** 2

        def shrink(band: Any) -> Any:
            signal = jnp.maximum(jnp.mean(band**2, (1, 2), keepdims=True) - noise, 1e-8)
            return jnp.sign(band) * jax.nn.relu(jnp.abs(band) - noise / jnp.sqrt(signal))

        return jaxwt.waverec2([coarse, *jax.tree.map(shrink, details)], "db4")

    shape = 4, 256, 256
    return denoise, smooth_image(*shape).astype(np.float32) + drawn(seeded(), *shape, scale=0.05)


@variants(())
def packet_features() -> Call:
    """The log energy in each wavelet packet band of a batch of vibration recordings."""
    import jaxwt

    def features(signals: Any) -> Any:
        packets = jaxwt.WaveletPacket(signals, "sym5", max_level=4)
        bands = jnp.stack([packets[node] for node in packets.get_level(4)], 1)
        return jnp.log(jnp.mean(bands**2, -1))

    random = seeded()
    tones = np.sin(random.uniform(0.05, 3, (32, 1)) * np.arange(8192)).astype(np.float32)
    return features, tones + drawn(random, 32, 8192, scale=0.3)


APPLICATIONS: list[Family] = [image_denoising, packet_features]
