"""Ordinary differential equations and controlled systems."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from xla_ml.corpus.program import Family
from xla_ml.corpus.programs.layers import dense_shapes, feed_forward
from xla_ml.corpus.programs.numerics import Programs, runge_kutta, trajectory
from xla_ml.corpus.programs.shapes import f32, f64, pred, program


def coupled_oscillators() -> Programs:
    """The Kuramoto model with a dense coupling matrix, and its order parameter."""

    def run(coupling: Array, phase: Array, frequency: Array, steps: int) -> Any:
        def step(phase: Array, _: None) -> Any:
            pull = jnp.mean(coupling * jnp.sin(phase - phase[:, None]), axis=1)
            return phase + 0.01 * (frequency + pull), jnp.abs(jnp.mean(jnp.exp(1j * phase)))

        return lax.scan(step, jnp.pi * phase, length=steps)

    for n, steps, real, batch, grad in [
        (6, 1000, f32, 0, False),
        (64, 50, f64, 0, False),
        (400, 4, f32, 0, False),
        (10, 50, f32, 32, False),
        (32, 50, f32, 0, True),
    ]:
        yield program(
            f"n{n}", run, real(n, n), real(n), real(n), steps=steps, batch=batch, grad=grad
        )


def lorenz() -> Programs:
    """Fourth-order Runge-Kutta on the Lorenz 63 and Lorenz 96 systems."""

    def field(s: Array) -> Array:
        if len(s) > 3:
            return (jnp.roll(s, -1) - jnp.roll(s, 2)) * jnp.roll(s, 1) - s + 8
        x, y, z = s
        return jnp.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])

    def run(start: Array, steps: int) -> Array:
        return trajectory(lambda s, _: runge_kutta(field, s, 0.5 / steps), start, None, steps)

    for n, steps, real, batch, grad in [
        (3, 2000, f64, 0, False),
        (3, 100, f32, 512, False),
        (3, 200, f32, 0, True),
        (40, 300, f32, 0, False),
        (4096, 40, f32, 0, False),
    ]:
        yield program(f"n{n}", run, real(n), steps=steps, batch=batch, grad=grad)


def adaptive_integrator() -> Programs:
    """Heun's method with step-size control on Van der Pol oscillators."""

    def run(start: Array, damping: Array) -> Array:
        def field(y: Array) -> Array:
            return jnp.stack([y[1], (1 + jnp.abs(damping)) * (1 - y[0] ** 2) * y[1] - y[0]])

        def step(state: Any) -> Any:
            count, t, dt, y = state
            dt = jnp.minimum(dt, 3 - t)
            k1 = field(y)
            k2 = field(y + dt * k1)
            error = dt * jnp.sqrt(jnp.mean((k2 - k1) ** 2)) / 1e-3
            t, y = lax.cond(error < 1, lambda: (t + dt, y + dt / 2 * (k1 + k2)), lambda: (t, y))
            return count + 1, t, dt * jnp.clip(0.9 * lax.rsqrt(error + 1e-9), 0.2, 2), y

        return lax.while_loop(lambda s: (s[0] < 400) & (s[1] < 3), step, (0, 0.0, 0.01, start))[3]

    for n, real, batch in [(2, f64, 0), (64, f32, 0), (4096, f32, 0), (1, f32, 256), (16, f32, 16)]:
        yield program(f"n{n}", run, real(2, n), real(n), batch=batch)


def epidemic() -> Programs:
    """An SEIR model over regions that mix with one another."""

    def run(rates: Array, contacts: Array, seed: Array, steps: int) -> Array:
        infection, onset, recovery = jax.nn.sigmoid(rates)
        mixing = jax.nn.softmax(contacts)

        def day(state: Any, _: None) -> Any:
            s, e, i = state
            exposed, ill = 0.25 * infection * s * (mixing @ i), 0.1 * onset * e
            return (s - exposed, e + exposed - ill, i + ill - 0.05 * recovery * i), ill

        i = 0.01 * jnp.abs(seed)
        return lax.scan(day, (1 - i, jnp.zeros_like(i), i), length=steps)[1]

    for n, steps, real, batch, grad in [
        (1, 2000, f64, 0, False),
        (300, 120, f32, 0, False),
        (4, 200, f32, 256, False),
        (1, 365, f32, 0, True),
        (16, 200, f32, 0, True),
    ]:
        yield program(
            f"n{n}", run, real(3), real(n, n), real(n), steps=steps, batch=batch, grad=grad
        )


def spiking_neurons() -> Programs:
    """Leaky integrate-and-fire neurons, with a surrogate gradient for the spike."""

    def run(weights: Array, inputs: Array) -> Array:
        def step(state: Any, spikes_in: Array) -> Any:
            voltage, current = state
            current = 0.8 * current + spikes_in.astype(weights.dtype) @ weights
            voltage = 0.9 * voltage + 0.1 * (current + 1)
            soft = jax.nn.sigmoid(4 * (voltage - 1))
            spike = soft + lax.stop_gradient((voltage > 1) - soft)
            return (voltage - lax.stop_gradient(spike), current), spike

        return lax.scan(step, (jnp.zeros_like(weights[0]),) * 2, inputs)[1].mean(0)

    for m, n, t, real, batch, grad in [
        (4, 8, 2000, f32, 0, False),
        (16, 4096, 50, f32, 0, False),
        (32, 100, 300, f64, 0, False),
        (8, 32, 100, f32, 32, False),
        (32, 64, 100, f32, 0, True),
    ]:
        yield program(f"n{n}_t{t}", run, real(m, n), pred(t, m), batch=batch, grad=grad)


def cart_pole() -> Programs:
    """Roll-outs of a cart-pole under a small network policy."""

    def run(policy: Any, starts: Array, steps: int) -> Array:
        def step(state: Array, _: None) -> Any:
            x, speed, angle, spin = state
            force = jnp.tanh(feed_forward(policy, state, jnp.tanh)[0])
            sin, cos = jnp.sin(angle), jnp.cos(angle)
            push = (force + 0.05 * spin**2 * sin) / 1.1
            torque = (9.8 * sin - cos * push) / (0.5 * (4 / 3 - cos**2 / 11))
            change = jnp.array([speed, push - torque * cos / 22, spin, torque])
            return state + change / steps, cos - 0.1 * x**2 - 0.01 * force**2

        return jax.vmap(lambda start: lax.scan(step, start, length=steps)[1].mean())(starts)

    for n, h, steps, real, grad in [
        (1, 8, 500, f64, False),
        (32, 64, 100, f32, False),
        (2048, 16, 20, f32, False),
        (1, 16, 200, f32, True),
        (64, 32, 50, f32, True),
    ]:
        yield program(
            f"n{n}_h{h}", run, dense_shapes(real, 4, h, 1), real(n, 4), steps=steps, grad=grad
        )


FAMILIES: list[Family] = [
    coupled_oscillators,
    lorenz,
    adaptive_integrator,
    epidemic,
    spiking_neurons,
    cart_pole,
]
