"""A model as one ONNX file, traced from the very code that captions."""
