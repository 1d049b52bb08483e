"""Read and write weights: our Keras files, PyTorch checkpoints, and ImageNet starts."""
