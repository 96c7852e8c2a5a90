"""MuJoCo XLA: rigid-body simulation and control."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import drawn
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import seeded, variants
from xla_ml.corpus.programs.shapes import f64

_ARM = """
<mujoco>
  <option timestep="0.005"><flag contact="disable" eulerdamp="disable"/></option>
  <default>
    <joint damping="1" armature="0.05"/>
    <geom type="capsule" size="0.03" fromto="0 0 0 0.25 0 0"/>
    <motor gear="10"/>
  </default>
  <worldbody>
    <body pos="0 0 1">
      <joint name="yaw" axis="0 0 1"/><joint name="pitch" axis="0 1 0"/><geom/>
      <body pos="0.25 0 0">
        <joint name="elbow" axis="0 1 0"/><geom/>
        <site name="hand" pos="0.25 0 0"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="yaw"/><motor joint="pitch"/><motor joint="elbow"/>
  </actuator>
</mujoco>
"""

_LEG = """
<body pos="{x} {y} 0">
  <joint name="hip{i}"/><geom fromto="0 0 0 -0.08 0 -0.16"/>
  <body pos="-0.08 0 -0.16">
    <joint name="knee{i}"/><geom fromto="0 0 0 0.08 0 -0.16"/>
    <geom type="sphere" size="0.03" pos="0.08 0 -0.16" contype="1"/>
  </body>
</body>
"""

_QUADRUPED = """
<mujoco>
  <option timestep="0.004" iterations="1" ls_iterations="4"><flag eulerdamp="disable"/></option>
  <default>
    <joint axis="0 1 0" damping="1" armature="0.02"/>
    <geom type="capsule" size="0.02" contype="0" conaffinity="0"/>
    <position kp="40"/>
  </default>
  <worldbody>
    <geom type="plane" size="5 5 0.1" conaffinity="1"/>
    <body pos="0 0 0.349"><freejoint/><geom type="box" size="0.22 0.1 0.03"/>{legs}</body>
  </worldbody>
  <actuator>{motors}</actuator>
</mujoco>
"""


@variants(())
def quadruped_rollouts() -> Call:
    """The returns of a batch of four-legged robots that a small policy controls on a floor."""
    import mujoco
    from mujoco import mjx

    corners = [(x, y) for x in (-0.2, 0.2) for y in (-0.12, 0.12)]
    legs = "".join(_LEG.format(i=i, x=x, y=y) for i, (x, y) in enumerate(corners))
    motors = "".join(f'<position joint="{j}{i}"/>' for i in range(4) for j in ("hip", "knee"))
    model = mjx.put_model(
        mujoco.MjModel.from_xml_string(_QUADRUPED.format(legs=legs, motors=motors))
    )
    start = mjx.make_data(model)

    def rollout(policy: Any, velocity: Any) -> Any:
        def step(data: Any, _: None) -> Any:
            seen = jnp.concatenate([data.qpos[2:], data.qvel])
            action = 0.3 * jnp.tanh(jnp.tanh(seen @ policy[0]) @ policy[1])
            data = mjx.step(model, data.replace(ctrl=action))
            return data, data.qvel[0] + data.qpos[2] - 0.1 * action @ action

        data, rewards = jax.lax.scan(step, start.replace(qvel=velocity), length=10)
        return rewards.sum(), data.qpos

    random = seeded()
    policy = drawn(random, 27, 64, scale=0.2), drawn(random, 64, 8, scale=0.1)
    return jax.vmap(rollout, (None, 0)), policy, drawn(random, 256, model.nv, scale=0.1)


@variants((f64,))
def arm_predictive_control(real: Any) -> Call:
    """An arm's plan of torques for reaching a target, improved by sampled rollouts (MPPI)."""
    import mujoco
    from mujoco import mjx

    model = mjx.put_model(mujoco.MjModel.from_xml_string(_ARM))
    start = mjx.make_data(model)

    def cost(controls: Any, target: Any) -> Any:
        def step(data: Any, control: Any) -> Any:
            data = mjx.step(model, data.replace(ctrl=control))
            return data, jnp.sum((data.site_xpos[0] - target) ** 2) + 1e-3 * control @ control

        return jax.lax.scan(step, start, controls)[1].sum()

    def improve(plan: Any, target: Any, key: Any) -> Any:
        plans = plan + 0.5 * jax.random.normal(key, (256, *plan.shape))
        costs = jax.vmap(cost, (0, None))(plans, target)
        return jnp.tensordot(jax.nn.softmax(-costs / 0.2), plans, 1), costs.min()

    return improve, 0.1 * seeded().randn(50, 3), np.array([0.3, 0.2, 1.2]), jax.random.PRNGKey(0)


APPLICATIONS: list[Family] = [quadruped_rollouts, arm_predictive_control]
