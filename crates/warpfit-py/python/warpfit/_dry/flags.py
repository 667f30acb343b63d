"""The flags of a dry run, which the command and the pytest plugin share."""

from __future__ import annotations

from typing import Any

FLAGS: dict[str, dict[str, Any]] = {
    "report": {
        "metavar": "FILE",
        "action": "append",
        "help": "write port's report, as JSON or a web page by the extension",
    },
    "ignore": {
        "metavar": "KERNEL",
        "action": "append",
        "help": "leave a kernel out; * stands for any text",
    },
    "allow": {
        "metavar": "RULE",
        "action": "append",
        "help": "switch off a rule: threads-per-launch, index-width or contract",
    },
    "compile-limit": {
        "metavar": "SECONDS",
        "type": float,
        "help": "give up on a compile that takes longer, and say so",
    },
}
