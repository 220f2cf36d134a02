"""A network as a thinc model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import safetensors.torch
import torch
from thinc.api import ArgsKwargs, Model, Optimizer, PyTorchShim, PyTorchWrapper_v2, xp2torch

from .batch import Batch
from .network import Network
from .runtime import Runtime
from .speed import mixed_precision


class NetworkShim(PyTorchShim):
    """Leaves the network in evaluation mode between updates, so that threads can share it."""

    _model: Network

    def predict(self, inputs: ArgsKwargs) -> Any:
        with torch.no_grad():
            return self._model(*inputs.args)

    def begin_update(self, inputs: ArgsKwargs) -> tuple[float, Callable[[float], None]]:
        """Get the batch's loss, and a callback that backpropagates it times a factor."""
        self._model.train()
        try:
            with mixed_precision(self.device):
                loss = self._model.loss(*inputs.args)
        finally:
            self._model.eval()
        return loss.item(), lambda factor: (loss * factor).backward()

    def finish_update(self, optimizer: Optimizer) -> None:
        super().finish_update(optimizer)
        # Gradients of zero would let parameters that the next batch does not use drift on momentum.
        self._model.zero_grad(set_to_none=True)
        self._model.weights_changed()

    @contextmanager
    def use_params(self, params: dict[Any, Any]) -> Iterator[None]:
        """Swap in the optimizer's averages, which thinc's own shim looks for under other keys."""
        swapped = [
            (parameter, parameter.data, params[self.id, name])
            for name, parameter in self._model.named_parameters()
            if (self.id, name) in params
        ]
        for parameter, _, average in swapped:
            parameter.data = xp2torch(average, device=parameter.device)
        if swapped:
            self._model.weights_changed()
        try:
            yield
        finally:
            for parameter, current, _ in swapped:
                parameter.data = current
            if swapped:
                self._model.weights_changed()

    def to_device(self, device_type: str, device_id: int) -> None:
        super().to_device(device_type, device_id)
        self._model.use_runtime(self._model.runtime)  # drops what is cached on the old device


def wrap(network: Network) -> Model[Batch, Any]:
    model = PyTorchWrapper_v2(network, convert_inputs=_as_argument, convert_outputs=_as_is)
    model.shims[0] = NetworkShim(network.eval(), serialize_model=_save, deserialize_model=_load)
    return model


def get_network(model: Model) -> Any:
    return model.shims[0]._model


def _identity(value: Any) -> Any:
    return value


def _as_argument(model: Model, batch: Batch, is_train: bool) -> tuple[ArgsKwargs, Callable]:
    return ArgsKwargs(args=(batch,), kwargs={}), _identity


def _as_is(model: Model, input_output: tuple[Batch, Any], is_train: bool) -> tuple[Any, Callable]:
    return input_output[1], _identity


def _save(network: Network) -> bytes:
    graphs = network.runtime.to_tensors() if network.runtime else {}
    return safetensors.torch.save(network.state_dict() | graphs)


def _load(network: Network, data: bytes, device: torch.device) -> Network:
    tensors = safetensors.torch.load(data)
    runtime = Runtime.pop_from(tensors)
    network.load_state_dict(tensors)
    network.use_runtime(runtime)
    return network.to(device)
