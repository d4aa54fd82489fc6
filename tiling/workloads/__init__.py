"""Whole workloads: ONNX models and files of cases."""
