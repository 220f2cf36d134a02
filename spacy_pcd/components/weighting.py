"""Instance weighting: domains that share more slots with the target move the model further."""

from dataclasses import dataclass
from typing import Any

from thinc.api import Optimizer
from wasabi import table

from ..schema import Schema


def weigh_domains(
    schema: Schema, target: str, alpha: float, beta: float, target_weight: float
) -> dict[str, float]:
    """Get each domain's factor on the learning rate: alpha + beta * similarity to the target."""
    if min(alpha, beta, target_weight) < 0:
        raise ValueError("alpha, beta and target_weight cannot be negative.")
    if target not in schema.domains:
        raise ValueError(
            f"The target {target!r} is not one of the schema's domains: "
            f"{', '.join(schema.domains)}. A target with no examples needs a schema file."
        )
    wanted = schema.domains[target].index.keys()
    weights = {}
    for name, domain in schema.domains.items():
        shared = len(wanted & domain.index.keys())
        weights[name] = alpha + beta * (shared and shared**2 / (len(domain.slots) * len(wanted)))
    return {**weights, target: target_weight}


def weight_table(schema: Schema, target: str, weights: dict[str, float]) -> str:
    wanted = schema.domains[target].index.keys()
    rows = [
        (
            f"{name} (target)" if name == target else name,
            len(domain.slots),
            len(wanted & domain.index.keys()),
            f"{weights[name]:.3f}",
        )
        for name, domain in schema.domains.items()
    ]
    header = ("Domain", "Slots", "Shared", "Weight")
    return table(rows, header=header, divider=True, aligns=("l", "r", "r", "r"))


@dataclass
class WeightedStep:
    """Stands in for the optimizer during one step, and scales that step.

    Scaling the loss does nothing under Adam. Nor does scaling the rate alone: shared momentum
    spends a light domain's gradient at the next batch's rate. So each weight keeps its own
    momentum, which domains of equal weight can share.
    """

    optimizer: Optimizer
    weight: float

    def __call__(self, key: tuple[int, str], weights: Any, gradient: Any) -> tuple[Any, Any]:
        momenta: dict = self.optimizer.mom1
        if (key, self.weight) in momenta:
            momenta[key] = momenta[key, self.weight]
        result = self.optimizer(key, weights, gradient, lr_scale=self.weight)
        if key in momenta:
            momenta[key, self.weight] = momenta.pop(key)
        return result
