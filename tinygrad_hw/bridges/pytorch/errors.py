"""What importing a PyTorch model raises and warns."""


class TorchImportError(RuntimeError):
    """A PyTorch model, or one call of it, cannot be imported."""


class FallbackWarning(UserWarning):
    """Some ops of an imported model call PyTorch. They are differentiated, but not compiled or exported."""


def changed(path: str, fault: str) -> TorchImportError:
    """The error for a replacement or a hook that the exported graph cannot follow."""
    return TorchImportError(
        f"{path} was replaced or changed by a hook, but {fault}. Change it in PyTorch, and import again."
    )
