"""Finds the project that a coding agent works in, and names its space. The hooks and `mcp` share this."""

import base64
import json
import os
from hashlib import sha256
from pathlib import Path
from typing import Any

_DEFAULT_SPACE = "default"
_MAX_FOLDER_NAME_CHARS = 64


def project_root(working_folder: str | None = None) -> Path:
    """Returns the git checkout around the agent's folder, or else the nearest folder that is set up for it.

    Claude Code's `CLAUDE_PROJECT_DIR` comes first, because it stays the same when the agent changes folder.
    """
    start = Path(os.environ.get("CLAUDE_PROJECT_DIR") or working_folder or ".").resolve()
    # The home folder has a `.claude` and often a `.git`, but the projects below it are not one project.
    folders = [folder for folder in (start, *start.parents) if not _holds_home(folder)]
    for markers in ([".git"], [".claude", ".mcp.json"]):
        for folder in folders:
            if any((folder / marker).exists() for marker in markers):
                return folder
    return start


def project_space(token: str = "", working_folder: str | None = None) -> str:
    """Returns the token's space if it grants exactly one, and otherwise the project's.

    That is the folder's name with a hash of its path, so that two projects called `api` stay apart.
    """
    grants = list(token_claims(token).get("grants") or ())
    if len(grants) == 1 and "*" not in grants[0]:
        return str(grants[0])
    root = _main_checkout(project_root(working_folder))
    if _holds_home(root):
        return _DEFAULT_SPACE
    name = "".join(char if char.isalnum() or char in "._" else "-" for char in root.name)
    return f"{name[:_MAX_FOLDER_NAME_CHARS].lstrip('-') or 'project'}-{sha256(bytes(root)).hexdigest()[:8]}"


def token_claims(token: str) -> dict[str, Any]:
    """Returns what a token says of itself, unverified. PyJWT would double the time that a hook takes."""
    try:
        return dict(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "==")))
    except (IndexError, ValueError, TypeError):
        return {}


def _holds_home(folder: Path) -> bool:
    return Path.home().resolve().is_relative_to(folder)


def _main_checkout(root: Path) -> Path:
    """Returns the checkout that a git worktree was made from. Any other folder is returned as it is."""
    try:
        git_folder = root / os.fsdecode((root / ".git").read_bytes()).removeprefix("gitdir:").strip()
        shared = (git_folder / os.fsdecode((git_folder / "commondir").read_bytes()).strip()).resolve()
    except OSError:
        return root
    return shared.parent if shared.name == ".git" else shared
