"""Image processing with PIX."""

from typing import Any

import jax
import numpy as np

from xla_ml.corpus.applications.inputs import images, normal, random_key
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import variants


@variants((64, 32), (8, 224))
def augment(batch: int, size: int) -> Call:
    """Random crops, flips, rotations, colour changes and blur, as in contrastive learning."""
    import dm_pix as pix

    def one(key: Any, image: Any) -> Any:
        keys = jax.random.split(key, 6)
        image = pix.random_crop(keys[0], image / 255, (size * 7 // 8, size * 7 // 8, 3))
        image = pix.random_flip_left_right(keys[1], image)
        image = pix.rotate(image, jax.random.uniform(keys[2], minval=-0.3, maxval=0.3))
        image = pix.random_hue(keys[3], pix.random_saturation(keys[4], image, 0.6, 1.4), 0.1)
        return pix.gaussian_blur(pix.random_contrast(keys[5], image, 0.6, 1.4), 1.0, 5).clip(0, 1)

    def run(key: Any, pictures: Any) -> Any:
        return jax.vmap(one)(jax.random.split(key, batch), pictures)

    return run, random_key(), (255 * images(batch, size)).astype(np.uint8)


@variants(())
def ssim_loss() -> Call:
    """The gradient of a loss that mixes structural similarity and absolute error, for upscaling."""
    import dm_pix as pix

    def loss(small: Any, target: Any) -> Any:
        large = jax.image.resize(small, target.shape, "bicubic")
        errors = 0.8 * (1 - pix.ssim(large, target)) + 0.2 * pix.mae(large, target)
        return errors.mean(), pix.psnr(large, target)

    target = images(4, 192)
    return (
        jax.value_and_grad(loss, has_aux=True),
        target[:, ::2, ::2] + 0.02 * normal(1, 4, 96, 96, 3),
        target,
    )


APPLICATIONS: list[Family] = [augment, ssim_loss]
