"""What surrounds a model in TensorFlow: pre-processing, post-processing and metrics."""

from typing import Any

import numpy as np

from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import (
    seeded,
    variants,
)


@variants((1, 1024, 100), (8, 256, 20), (1, 64, 10), tensorflow=True)
def non_max_suppression(n: int, boxes: int, kept: int) -> Call:
    """Keeps the best of each cluster of overlapping detections."""
    import tensorflow as tf

    rng = seeded()
    centres = rng.rand(n, boxes // 8, 2).repeat(8, 1) + 0.02 * rng.randn(n, boxes, 2)
    halves = rng.uniform(0.04, 0.08, (n, boxes, 2))
    corners = np.concatenate([centres - halves, centres + halves], -1).astype(np.float32)

    def suppress(corners: Any, scores: Any) -> Any:
        return tf.image.non_max_suppression_padded(
            corners, scores, kept, pad_to_max_output_size=True, tile_size=min(boxes, 256)
        )

    return suppress, corners, rng.rand(n, boxes).astype(np.float32)


@variants((64, 32, "crop"), (4, 224, "colour"), (32, 64, "mixup"), tensorflow=True)
def image_augmentation(n: int, size: int, kind: str) -> Call:
    """Random flips, then crops, colour changes or blends, of a batch of 8-bit images."""
    import tensorflow as tf

    def augment(pixels: Any, seed: Any) -> Any:
        x = tf.image.convert_image_dtype(pixels, tf.float32)
        x = tf.image.stateless_random_flip_left_right(x, seed)
        if kind == "crop":
            padded = tf.pad(x, [[0, 0], [4, 4], [4, 4], [0, 0]], "REFLECT")
            x = tf.image.stateless_random_crop(padded, x.shape, seed + 1)
        elif kind == "colour":
            x = tf.image.stateless_random_brightness(x, 0.2, seed + 1)
            x = tf.image.stateless_random_saturation(x, 0.7, 1.3, seed + 2)
            x = tf.image.stateless_random_contrast(x, 0.7, 1.3, seed + 3)
        else:
            share = tf.random.stateless_uniform((n, 1, 1, 1), seed + 1)
            x = share * x + (1 - share) * x[::-1]
        return tf.image.per_image_standardization(x)

    return augment, tf.TensorSpec((n, size, size, 3), tf.uint8), tf.TensorSpec((2,), tf.int32)


@variants((1, 128, 3, "forward"), (16, 28, 1, "forward"), (2, 32, 1, "grad"), tensorflow=True)
def structural_similarity(n: int, size: int, channels: int, mode: str) -> Call:
    """SSIM, PSNR and total variation, as a measure of quality or as a loss."""
    import tensorflow as tf

    def quality(x: Any, y: Any) -> Any:
        return tf.image.ssim(x, y, 1.0), tf.image.psnr(x, y, 1.0), tf.image.total_variation(x)

    def gradient(x: Any, y: Any) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(x)
            similarity, _, variation = quality(x, y)
            loss = tf.reduce_mean(1e-4 * variation - similarity)
        return tape.gradient(loss, x)

    images = tf.TensorSpec((n, size, size, channels))
    return gradient if mode == "grad" else quality, images, images


@variants((1024, 100, 6), (1, 500, 8), (8192, 10, 4), tensorflow=True)
def decision_forest(n: int, trees: int, depth: int) -> Call:
    """Predictions of boosted trees, found by walking all of them a level at a time."""
    import tensorflow as tf

    inner = 2**depth - 1

    def predict(x: Any, features: Any, thresholds: Any, leaves: Any) -> Any:
        node, roots = tf.zeros((n, trees), tf.int32), tf.range(trees) * inner
        for _ in range(depth):
            values = tf.gather(x, tf.gather(features, roots + node), batch_dims=1)
            node = 2 * node + 1 + tf.cast(values > tf.gather(thresholds, roots + node), tf.int32)
        reached = tf.gather(leaves, tf.range(trees) * (inner + 1) + node - inner)
        return tf.sigmoid(0.1 * tf.reduce_sum(reached, 1))

    rng = seeded()
    features = rng.randint(0, 20, trees * inner, np.int32)
    x = rng.uniform(-1, 1, (n, 20)).astype(np.float32)
    return predict, x, features, tf.TensorSpec((trees * inner,)), tf.TensorSpec((trees << depth,))


@variants((4096, 8, "roc"), (16384, 10, "calibration"), (256, 1000, "ranking"), tensorflow=True)
def classification_metrics(n: int, classes: int, kind: str) -> Call:
    """The area under the ROC curve, calibration error, or top-5 accuracy and reciprocal rank."""
    import tensorflow as tf

    def score(logits: Any, labels: Any) -> Any:
        p, truth = tf.nn.softmax(4 * logits), tf.one_hot(labels, classes)
        if kind == "roc":
            above = tf.cast(p > tf.linspace(0.0, 1.0, 50)[:, None, None], tf.float32)
            hits, alarms = (
                tf.reduce_sum(above * y, 1) / tf.reduce_sum(y, 0) for y in (truth, 1 - truth)
            )
            return tf.reduce_sum((alarms[:-1] - alarms[1:]) * (hits[:-1] + hits[1:]) / 2, 0)
        if kind == "calibration":
            confidence = tf.reduce_max(p, 1)
            right = tf.cast(tf.argmax(p, 1, tf.int32) == labels, tf.float32)
            bins = tf.cast(15 * confidence, tf.int32)
            gaps = tf.math.unsorted_segment_sum(right - confidence, bins, 16)
            return tf.reduce_sum(tf.abs(gaps)) / n
        own = tf.reduce_sum(logits * truth, 1, keepdims=True)
        rank = tf.reduce_sum(tf.cast(logits >= own, tf.float32), 1)
        return tf.reduce_mean(tf.cast(rank <= 5, tf.float32)), tf.reduce_mean(1 / rank)

    return score, tf.TensorSpec((n, classes)), seeded().randint(0, classes, n, np.int32)


FAMILIES: list[Family] = [
    non_max_suppression,
    image_augmentation,
    structural_similarity,
    decision_forest,
    classification_metrics,
]
