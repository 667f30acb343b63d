"""Why Triton gives no kernel for a target: an option, assembly, or an error of its compiler."""

from __future__ import annotations

import dataclasses
import functools
import linecache
import re
import signal
from dataclasses import dataclass
from typing import Any

from triton.backends.compiler import GPUTarget
from triton.compiler import make_backend
from triton.compiler.errors import CompilationError

from .._native import Device
from .._result import Violation
from .workers import Job

_VENDORS = {"NVIDIA": GPUTarget("cuda", 90, 32), "AMD": GPUTarget("hip", "gfx942", 64)}

#: For each backend, what the other vendor's assembly is called, and the patterns of its
#: instructions, its kinds of register and its library's functions.
_FOREIGN = {
    "hip": (
        "PTX",
        r"\b[a-z][\w.:]*\.(?:b|f|bf|tf|s|u)\d+|\b(?:bar|membar|fence|griddepcontrol)\.",
        r"\b[dfhl]\b",
        r"__nv_\w+|llvm\.nvvm\.[\w.]+",
    ),
    "cuda": (
        "AMD assembly",
        r"(?:^|; )(?:v|s|ds|buffer|global)_[a-z]\w+(?: |$)",
        r"\b[av]\b",
        r"__oc[km]l_\w+|llvm\.amdgcn\.[\w.]+",
    ),
}

_BRANCH = "choose by `triton.runtime.driver.active.get_current_target().backend`"


@dataclass(frozen=True)
class Refusal:
    message: str
    help: str
    file: str | None = None
    line: int | None = None
    #: The names of the error that Triton raises and of its bases, if it gets to raise one.
    errors: frozenset[str] = frozenset()

    def keys(self) -> dict[str, Any]:
        text = linecache.getline(self.file, self.line).strip() if self.file and self.line else ""
        place = {"file": self.file, "line": self.line, "source_line": text or None}
        return {"message": self.message, "help": self.help, **place}

    def violation(self, device: Device) -> Violation:
        return Violation(rule="arch", requested=0, limit=0, device=device.name, **self.keys())


def of_option(target: Any, name: str, value: object) -> Refusal | None:
    """Why the target lacks an option that another has. Triton itself refuses one that none has."""
    cause = _cause_against(target, name, value)
    if cause is None:
        return None
    for vendor, other in _VENDORS.items():
        if _cause_against(other, name, value) is None:
            message = f"the option {name}={value!r} is not for {_arch(target)}: {cause}"
            return Refusal(message, f"pass it only on the {vendor} GPUs that have it: {_BRANCH}")
    return None


def _cause_against(target: Any, name: str, value: object) -> str | None:
    try:
        options = _backend(target).parse_options({name: value})
    except (ValueError, AssertionError) as error:
        return _last_line(str(error))
    return None if name in vars(options) else f"Triton's {target.backend} backend does not know it"


@functools.cache
def _backend(target: Any) -> Any:
    return make_backend(target)


def of_error(error: Exception, jit: Any, target: Any) -> Refusal:
    """An error that Triton raised while it compiled."""
    innermost: BaseException = error
    while isinstance(innermost, CompilationError) and innermost.__cause__:
        innermost = innermost.__cause__
    text = getattr(innermost, "error_message", None) or str(innermost) or type(innermost).__name__
    errors = re.findall(r"^ptxas.*?(?:error|fatal)\s*: (.*)", text, re.MULTILINE)
    refusal = _does_not_compile(target, errors[0] if errors else text.strip().partition("\n")[0])
    names = frozenset(kind.__name__ for kind in type(error).__mro__)
    line = getattr(getattr(error, "node", None), "lineno", None)
    if line is None or getattr(error, "src", None) != jit.src:
        return dataclasses.replace(refusal, errors=names)
    # Triton's copy of the source starts after the decorators.
    code = jit.fn.__code__
    lines = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :]
    decorators = next((at for at, own in enumerate(lines) if re.match(r"\s*def\s", own)), 0)
    line += code.co_firstlineno + decorators - 1
    return dataclasses.replace(refusal, file=code.co_filename, line=line, errors=names)


def with_output(refusal: Refusal | None, job: Job, target: Any) -> Refusal:
    """MLIR and LLVM print their reasons, and then raise something general or end the process."""
    printed = re.search(
        r"^(?:(.+?):(\d+):\d+: )?.*?(?:error|ERROR): (.+)", job.output, re.MULTILINE
    )
    if refusal and (refusal.line or not printed or "PTXASError" in refusal.errors):
        return refusal
    if not printed:
        ending = f"with {signal.Signals(job.signal).name}" if job.signal else "early"
        return _does_not_compile(target, f"the compiler ended {ending}: {_last_line(job.output)}")
    found = _does_not_compile(target, printed[3])
    if printed[1] and printed[1].endswith(".py"):
        found = dataclasses.replace(found, file=printed[1], line=int(printed[2]))
    return dataclasses.replace(found, errors=refusal.errors if refusal else frozenset())


def of_foreign_code(ir: str, target: Any) -> Refusal | None:
    """The other vendor's assembly or functions in a kernel's `ir`.

    A compile that succeeds does not rule them out: LLVM can leave such assembly out and go on,
    and a missing function shows only when the kernel is loaded.
    """
    kind, instruction, constraint, function = _FOREIGN[target.backend]
    for found in re.finditer(r'tt\.elementwise_inline_asm "(.*?)" \{constraints = "(.*?)".*', ir):
        code = " ".join(re.sub(r"//.*?(?=\\0A|$)|\\[0-9A-F]{2}", " ", found[1]).split())
        if re.search(instruction, code) or re.search(constraint, found[2]):
            shown = code if len(code) <= 60 else f"{code[:59]}…"
            message = f"inline {kind} does not compile for {_arch(target)}: `{shown}`"
            cure = f"write it in Triton's own operations, or {_BRANCH}"
            return Refusal(message, cure, *_place(ir, found[0]))
    if call := re.search(rf'symbol = "({function})".*', ir):
        message = f"it calls `{call[1]}`, which {_arch(target)} does not have"
        cure = "use `triton.language.extra.libdevice`, which follows the target"
        return Refusal(message, cure, *_place(ir, call[0]))
    return None


def _place(ir: str, operation: str) -> tuple[str | None, int | None]:
    """The innermost line of an operation that is not in Triton's own files."""
    aliases = dict(re.findall(r"^(#loc\d*) = (.*)", ir, re.MULTILINE))

    def expanded(text: str) -> str:
        return re.sub(r"#loc\d*", lambda alias: expanded(aliases.get(alias[0], "")), text)

    places = re.findall(r'"([^"]+)":(\d+):\d+', expanded(operation))
    own = [(file, int(line)) for file, line in places if "/triton/language/" not in file]
    return own[0] if own else (None, None)


def _does_not_compile(target: Any, cause: str) -> Refusal:
    cure = f"change what it refuses; where that is for another GPU, {_BRANCH}"
    return Refusal(f"Triton cannot compile it for {_arch(target)}: {cause[:300]}", cure)


def _arch(target: Any) -> str:
    return str(target.arch) if target.backend == "hip" else f"sm_{target.arch}"


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2] or "it gave no reason"
