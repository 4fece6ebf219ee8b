"""The release of nvFuser whose interface this is. Scripts choose their spellings by it."""

from torch.torch_version import TorchVersion as Version

__all__ = ["Version", "version"]


def version() -> Version:
    """A string that compares as a version."""
    return Version("0.2.36")
