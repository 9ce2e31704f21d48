"""From command lines as a user types them to the words of a study's `command`."""

import os
import re
import shlex
from collections.abc import Sequence

from chpce_lab.errors import LabError

CommandLine = str | os.PathLike[str] | Sequence[object]
"""A line as a shell takes it, the path of a program, or a list of words."""

# Lines that a shell would only split into words and unquote.
_PLAIN = re.compile(
    r"""(?![#~])(?:
        [ \t]++(?![#~])
      | '[^']*+'
      | "(?:[^"\\$`]|\\[^$`\n])*+"
      | \\[^\n]
      | [^ \t\r\n'"\\|&;<>()$`*?[]
    )*+""",
    re.VERBOSE,
)
# First words that only a shell can run. echo, test and true also exist as programs.
_SHELL_ONLY = re.compile(
    r"[A-Za-z_]\w*=.*|[!{}.:]|alias|break|case|cd|command|continue|eval|exec|exit|export|for"
    r"|getopts|hash|if|read|readonly|return|set|shift|source|times|trap|type|ulimit|umask|unalias"
    r"|unset|until|wait|while",
    re.DOTALL,
)
_BRACED_NAME = re.compile(r"(?<!\$)\{(?!(?:threads|ranks|threads_per_rank)\})[A-Za-z_]\w*\}")


def as_line(command: CommandLine) -> str:
    """Return the line that runs a command in a shell."""
    if isinstance(command, str):
        line = command
    elif isinstance(command, os.PathLike):
        line = shlex.quote(os.path.abspath(command))  # noqa: PTH100 (Path("./x") drops the dot)
    elif isinstance(command, Sequence) and not isinstance(command, bytes):
        line = shlex.join(map(str, command))
    else:
        raise LabError(f"{command!r} is no command. Give a string, or a list of words.")
    if not line.strip() or (not needs_shell(line) and not shlex.split(line)[0]):
        raise LabError("A command is empty. To measure doing nothing, write `true`.")
    return line


def needs_shell(line: str) -> bool:
    """Tell whether a shell would do more with a line than split it into words.

    >>> needs_shell("grep 'a|b' log"), needs_shell("sort log | uniq"), needs_shell("cd build")
    (False, True, True)
    """
    return not _PLAIN.fullmatch(line) or bool(_SHELL_ONLY.fullmatch(shlex.split(line)[0]))


def study_words(line: str, shell: bool) -> list[str]:
    """Return a line as a study's `command`, in which only the thread counts are placeholders.

    >>> study_words("awk -v n={threads} '{print}'", shell=False)
    ['awk', '-v', 'n={threads}', '{{print}}']
    """
    words = ["sh", "-c", line] if shell else shlex.split(line)
    return [_BRACED_NAME.sub(r"{\g<0>}", word) for word in words]
