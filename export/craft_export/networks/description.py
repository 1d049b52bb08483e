"""The last layer of every network."""

from typing import Any

import keras


@keras.saving.register_keras_serializable("craft")
class Description(keras.layers.Layer):
    """Passes its input on as float32, and carries the model's `ModelInfo` through every Keras save and load."""

    NAME = "description"

    def __init__(self, text: str, **options: Any) -> None:
        super().__init__(**{**options, "name": self.NAME, "dtype": "float32"})
        self.text = text

    def call(self, inputs: Any) -> Any:
        return inputs

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "text": self.text}
