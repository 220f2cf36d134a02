"""Starting weights: an encoder from Hugging Face, or the general model that ships with us.

The general model is stored as its difference from the base encoder, in 8 bits.
"""

from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from .entity import EntityNetwork
from .network import Network
from .transformer import Transformer

GENERAL = "general"
GENERAL_FOLDER = Path(__file__).parent.parent / "general"
BASE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
_SCALE = ":scale"


def load_pretrained(network: Network, source: str | None) -> None:
    """Load "general", or an encoder named by a folder or by `owner/name[@revision]`."""
    embed = getattr(network, "embed", None)
    if isinstance(embed, Transformer):
        if source is None:
            raise ValueError("A transformer embedding needs `pretrained` in [initialize].")
        load_encoder(embed, BASE_ENCODER if source == GENERAL else source)
    elif source not in (None, GENERAL):
        raise ValueError(f"Only a transformer embedding can load the encoder {source!r}.")
    if source == GENERAL:
        add_difference(network, GENERAL_FOLDER)


def load_encoder(embed: Transformer, source: str) -> None:
    weights = safetensors.torch.load_file(fetch(source, "model.safetensors"))
    embed.load_checkpoint(weights, fetch(source, "tokenizer.json").read_text("utf-8"))


def fetch(source: str, filename: str) -> Path:
    if Path(source).is_dir():
        return Path(source, filename)
    # Imported here, so that a pipeline which does not need it loads sooner.
    from huggingface_hub import hf_hub_download

    name, _, revision = source.partition("@")
    try:
        return Path(hf_hub_download(name, filename, revision=revision or None))
    except Exception as error:  # the client lets its HTTP library's errors through
        raise OSError(
            f"The encoder {name} is not in the Hugging Face cache, and could not be downloaded "
            f"from huggingface.co. On a machine with a network, run `hf download {name} "
            f"model.safetensors tokenizer.json --revision {revision or 'main'}`, and copy its "
            "cache (~/.cache/huggingface, or HF_HOME) here."
        ) from error


def general_file(network: Network, folder: Path = GENERAL_FOLDER) -> Path:
    return folder / f"{'entity' if isinstance(network, EntityNetwork) else 'type'}.safetensors"


def _trained(network: Network) -> dict[str, Tensor]:
    return {name: p.data for name, p in network.named_parameters() if p.requires_grad}


def save_difference(network: Network, base: Network, folder: Path) -> None:
    """Store what training changed. `base` is the same network with the base encoder in it."""
    stored = {}
    start = _trained(base)
    for name, weights in _trained(network).items():
        change = (weights - start[name] if name.startswith("embed.") else weights).cpu()
        if change.dim() == 2 and change.shape[1] >= 64:
            scale = change.abs().amax(dim=1, keepdim=True).clamp(min=1e-12) / 127
            stored[name + _SCALE] = scale
            change = (change / scale).round().to(torch.int8)
        stored[name] = change
    general_file(network, folder).write_bytes(safetensors.torch.save(stored))


def add_difference(network: Network, folder: Path) -> None:
    stored = safetensors.torch.load_file(general_file(network, folder))
    for name, weights in _trained(network).items():
        if name not in stored or stored[name].shape != weights.shape:
            raise ValueError(
                f"The general model has no {name} of this shape. "
                "Take the [components] of configs/general.cfg as they are."
            )
        change = (stored[name] * stored.get(name + _SCALE, 1.0)).to(weights)
        weights.copy_(weights + change if name.startswith("embed.") else change)
    network.weights_changed()
