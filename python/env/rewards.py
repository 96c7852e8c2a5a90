"""Rewards: what each step takes off a cost, as it is or over a baseline."""

from dataclasses import dataclass

from xla_ml.compiler.messages import PAGE_BYTES


@dataclass(frozen=True)
class RewardSpace:
    name: str
    description: str
    # The observation that is the cost.
    cost: str
    # The observation, before any action, that the decrease is divided by.
    baseline: str | None = None

    def scale(self, baseline: float) -> float:
        if self.baseline == "temporary_bytes":
            return baseline + PAGE_BYTES
        return baseline or 1


# A cost's observation, then that of the module as given, and of stock XLA's program for it. Memory
# and time exist only for a program, so there the start is stock XLA.
_COSTS = {
    "instruction_count": ("instruction_count", "instruction_count", "size"),
    "size": ("size", "instruction_count", "size"),
    "memory": ("temporary_bytes", "temporary_bytes", "temporary_bytes"),
    "runtime": ("runtime", "runtime", "runtime"),
    "predicted_runtime": ("predicted_runtime", "predicted_runtime", "predicted_runtime"),
    "flops": ("flops", "unlowered_flops", "flops"),
    "bytes": ("bytes_accessed", "unlowered_bytes_accessed", "bytes_accessed"),
}

REWARDS = {
    space.name: space
    for name, (cost, start, stock) in _COSTS.items()
    for space in (
        RewardSpace(name, f"the fall in {cost}", cost),
        RewardSpace(f"{name}_start", f"the same, over {start} at the start", cost, start),
        RewardSpace(f"{name}_stock", f"the same, over stock XLA's {stock}", cost, stock),
    )
}
