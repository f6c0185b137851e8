"""The one error that reaches users as a message instead of a traceback."""

import difflib
import importlib.util
from collections.abc import Iterable


class UserError(Exception):
    """A mistake that the user can mend. The message says what is wrong and what to do.

    Each argument is one line of it.
    """

    def __str__(self) -> str:
        return "\n".join(map(str, self.args))


def unknown(what: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a mistyped name, with its nearest match."""
    names = sorted(set(known))
    near = difflib.get_close_matches(name.lower(), names, n=1)
    hint = f" Did you mean '{near[0]}'?" if near else ""
    choices = f"Choose from: {', '.join(names)}." if names else "There are none to choose from."
    return UserError(f"Unknown {what} '{name}'.{hint} {choices}")


def require_extra(extra: str, who: str, *modules: str) -> None:
    if not all(map(importlib.util.find_spec, modules)):
        raise UserError(f'{who} needs the extra `{extra}`. In a clone of attn: pip install ".[{extra}]"')
