"""Says which space of which deployment a project's hooks use, and connects to it."""

import json
import os
import subprocess
import sys
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from treemem_cli.hooks.outbox import Outbox
from treemem_cli.project import project_space, token_claims
from treemem_schemas.errors import NotFound, Unavailable

if TYPE_CHECKING:
    from treemem import Memory


class Destination(NamedTuple):
    """A space, either at the API's `url` or, if that is empty, in the local stack.

    `stack_folder` is empty for the default stack. The token is always taken from the environment.
    """

    space: str
    url: str
    stack_folder: str

    @classmethod
    def choose(cls, space: str | None, dir_option: str | None, working_folder: str | None = None) -> Self:
        """Works out the destination from the options, the environment and the project."""
        url = "" if dir_option else _variable("URL")
        folder = "" if url else dir_option or _variable("DIR")
        if space is None:
            space = project_space(_variable("TOKEN") if url else "", working_folder)
        return cls(space, url, folder and str(Path(folder).expanduser().resolve()))

    def outbox(self) -> Outbox:
        """Returns the outbox. Each destination and tenant has its own, so no event goes to another."""
        tenant = token_claims(_variable("TOKEN")).get("tenant") if self.url else None
        name = sha256(json.dumps([*self, tenant]).encode()).hexdigest()[:16]
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state").absolute()
        return Outbox(state / "treemem" / "hooks" / name)

    def connect(self, timeout: float, start: bool = False) -> "Memory":
        """Returns a client. With `start`, first starts the embedded stack if that is needed."""
        from treemem import Memory

        if self.url:
            return Memory(self.space, self.url, timeout=timeout, kafka="")
        try:
            from treemem_cli.stack import client_arguments
        except ModuleNotFoundError:
            raise Unavailable(
                "set TREEMEM_URL and TREEMEM_TOKEN, or for the embedded stack: pip install '.[server]'"
            ) from None
        try:
            arguments = client_arguments(self.stack_folder)
        except (NotFound, Unavailable):
            if not start:
                raise
            self._start_stack()
            arguments = client_arguments(self.stack_folder)
        return Memory(self.space, timeout=timeout, **arguments)

    def _start_stack(self) -> None:
        """Starts or joins the stack, in a process that goes on if the hook has to stop waiting."""
        command = [sys.executable, "-P", "-m", "treemem_cli", "up", "--embedded", "--detach"]
        outbox = self.outbox()
        with outbox.open_log() as log:
            status = subprocess.call(
                [*command, f"--dir={self.stack_folder}"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                start_new_session=True,
            )
        if status:
            raise Unavailable(f"cannot start the embedded stack; see {outbox.log_file}")


def _variable(name: str) -> str:
    return os.environ.get(f"TREEMEM_{name}", "").strip()
