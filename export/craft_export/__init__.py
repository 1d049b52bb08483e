"""Keras networks, training, and conversion to ONNX. Needs the `export` extra."""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
