"""`--compile`: a step through `torch.compile`."""

from collections.abc import Callable
from typing import Any

import torch

from attncli.base.errors import UserError


def compiled(step: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """torch compiles it for the first eight kinds of input, and runs any others as they are."""
    from torch._dynamo.exc import TorchDynamoException

    fast = torch.compile(step, **options)

    def run(*arguments: Any) -> Any:
        try:
            return fast(*arguments)
        except TorchDynamoException as error:
            cause = str(error).partition("\n\n")[0]
            raise UserError(
                f"--compile failed: {' '.join(cause.split())[:300]}",
                "It needs a C++ compiler, and on a GPU also Triton. Drop --compile to go on without it.",
            ) from error

    return run
