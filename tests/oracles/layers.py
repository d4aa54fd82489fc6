"""The normalizations and the other layers in plain NumPy, in float64, after ONNX's and the vendor's pages."""

import numpy as np


def standardized(x, axes, epsilon):
    """The normalized values, the mean, the variance and the reciprocal of the standard deviation."""
    mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
    return (x - mean) / np.sqrt(variance + epsilon), mean, variance, 1 / np.sqrt(variance + epsilon)


def layer_norm(x, scale, bias=0, epsilon=1e-5):
    y, *statistics = standardized(x, tuple(range(-scale.ndim, 0)), epsilon)
    return y * scale + bias, *statistics


def rms_norm(x, scale, epsilon):
    rstd = 1 / np.sqrt(np.square(x).mean(tuple(range(-scale.ndim, 0)), keepdims=True) + epsilon)
    return x * rstd * scale, rstd


def by_channel(values, x):
    return values.reshape(-1, *[1] * (x.ndim - 2))


def group_norm(x, scale, bias, groups, epsilon):
    y, *statistics = standardized(x.reshape(len(x), groups, -1), 2, epsilon)
    y = y.reshape(x.shape) * by_channel(scale, x) + by_channel(bias, x)
    return y, *(each[..., 0] for each in statistics)


def batch_norm(x, *others):
    scale, bias, mean, variance = (by_channel(each, x) for each in others)
    return (x - mean) / np.sqrt(variance + 1e-5) * scale + bias


def rotary(x, cos, sin, interleaved):
    """Of [batch, heads, sequence, size], as a product of complex numbers."""
    half, y = cos.shape[-1], x.copy()
    first, second = (
        (slice(0, 2 * half, 2), slice(1, 2 * half, 2))
        if interleaved
        else (slice(half), slice(half, 2 * half))
    )
    turned = (x[..., first] + 1j * x[..., second]) * (cos + 1j * sin)[:, None]
    y[..., first], y[..., second] = turned.real, turned.imag
    return y


def log_sum_exp(x, axis):
    return np.logaddexp.reduce(x, axis, keepdims=True, initial=-np.inf)
