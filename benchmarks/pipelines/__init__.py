"""Whole pipelines, from a table to its answers, beside scikit-learn and ONNX Runtime."""
