"""From a Keras network to a checked ONNX file: trace -> rewrite -> compress -> lower precision -> verify."""
