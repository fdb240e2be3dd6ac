"""Installs the hooks in a scratch project, and calls them as Claude Code does in two sessions.

eval "$(treemem env)"; python examples/claude_code_hooks.py
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

TODOS = [
    {"content": "Reproduce it", "status": "completed", "activeForm": "Reproducing it"},
    {"content": "Patch the reader", "status": "in_progress", "activeForm": "Patching the reader"},
]

with TemporaryDirectory(ignore_cleanup_errors=True) as project:
    env = os.environ | {"CLAUDE_PROJECT_DIR": project, "XDG_STATE_HOME": project}
    settings = Path(project, ".claude", "settings.local.json")

    def treemem(*arguments):
        subprocess.run([sys.executable, "-m", "treemem_cli", *arguments], env=env, check=True)

    def hook(session, event, **fields):
        command = json.loads(settings.read_text())["hooks"][event][0]["hooks"][0]["command"]
        payload = json.dumps({"session_id": session, "cwd": project, "hook_event_name": event} | fields)
        return subprocess.check_output(command, shell=True, input=payload, env=env, text=True)

    treemem("hooks", "--install", "--settings", settings, "--timeout", "120")
    hook("monday", "UserPromptSubmit", prompt="Fix the import of CSV files. Don't touch the public API.")
    hook("monday", "PostToolUse", tool_name="TodoWrite", tool_input={"todos": TODOS}, tool_use_id="toolu_01")
    hook("monday", "SessionEnd", reason="prompt_input_exit")

    started = json.loads(hook("tuesday", "SessionStart", source="startup"))
    print(started["hookSpecificOutput"]["additionalContext"])
