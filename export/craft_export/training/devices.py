"""The two things that Keras leaves to its back end: spreading over devices, and running one image of any size."""

from contextlib import AbstractContextManager, nullcontext

import keras
import numpy as np

from craft_export.networks import describe
from craft_export.training.recipe import Recipe
from craft_sdk.errors import UsageError
from craft_sdk.model_info import MAP_STRIDE
from craft_sdk.passes.canvas import Network, pad
from craft_sdk.support.arrays import Array
from craft_sdk.support.terminal import say

_LEAST_SIDE = 1024


def all_devices(recipe: Recipe) -> AbstractContextManager[object]:
    """Split each batch over every GPU."""
    scope: AbstractContextManager[object]
    if keras.backend.backend() == "jax":
        devices = keras.distribution.list_devices()
        if len(devices) < 2:
            return nullcontext()
        scope = keras.distribution.DataParallel(auto_shard_dataset=False).scope()
    elif keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        if len(devices) < 2:
            return nullcontext()
        scope = tf.distribute.MirroredStrategy(devices).scope()
    else:
        raise UsageError(f"KERAS_BACKEND must be tensorflow or jax, not {keras.backend.backend()}")
    if any(stage.batch % len(devices) for stage in recipe.stages):
        raise UsageError(f"batch must be a multiple of the {len(devices)} devices")
    say(f"training on {len(devices)} devices")
    return scope


def in_few_sizes(network: Network) -> Network:
    """Pad each canvas to a square whose side is a power of two. A GPU takes seconds to compile for each new size."""

    def run(image: Array) -> Array:
        height, width = image.shape[:2]
        side = max(_LEAST_SIDE, 1 << (max(height, width) - 1).bit_length())
        return np.asarray(network(pad(image, (side, side)))[: height // MAP_STRIDE, : width // MAP_STRIDE])

    return run


def single_image_network(model: keras.Model) -> Network:
    """Runs the current weights. Keras' own `predict` would insist on splitting the image over the devices."""
    if keras.backend.backend() == "jax":
        import jax

        call = jax.jit(lambda state, batch: model.stateless_call(*state, batch.astype("float32"), training=False)[0])
        groups = model.trainable_variables, model.non_trainable_variables

        def run(image: Array) -> Array:
            return np.asarray(call([[item.value for item in group] for group in groups], image[None])).squeeze(0)

        is_slow_to_compile = jax.default_backend() != "cpu" and describe(model).task == "text"
        return in_few_sizes(run) if is_slow_to_compile else run
    import tensorflow as tf

    signature = [tf.TensorSpec((1, None, None, 3), tf.uint8)]
    function = tf.function(lambda batch: model(tf.cast(batch, tf.float32), training=False), signature)
    return lambda image: function(image[None]).numpy()[0]
