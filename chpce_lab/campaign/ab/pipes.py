"""Making a shell line fail when a command within a pipe does.

`set -o pipefail` is not used. Debian's sh lacks it, and it would fail `yes | head`.
"""

import re

_TOKEN = re.compile(
    r"""(?P<word>(?:
        '[^']*+' | "(?:[^"\\`$]|\\.|\$\([^()"`]*+\)|\$(?!\())*+" | \\. | `[^`]*+`
      | \$\([^()]*+\) | \$\{[^{}]*+\} | [<>]& | >\| | <(?!<) | [^\s'"\\`|&;()<]
    )++) | (?P<operator>\|\||&&|[|&;\n]) | [^\S\n]++""",
    re.VERBOSE | re.DOTALL,
)
# With these, a failure may be meant, or a command's start cannot be found without a full parser.
_LEFT_ALONE = ("if", "elif", "while", "until", "case", "!", "trap")
_BEFORE_A_COMMAND = ("do", "{")
# The ends of compound commands, and builtins that only print.
_NOT_WATCHED = ("done", "}", "echo", "printf")
# A stage runs in a subshell, so it tells the shell by a signal. 141 is a closed pipe.
_PROLOGUE = (
    "trap 'exit 1' USR1; _failed() { [ $1 = 141 ] || "
    '{ echo "a command within a pipe failed with status $1" >&2; kill -USR1 $$; }; }; '
)


def with_watched_pipes(line: str) -> str:
    """Return a line that exits with 1 if a command before a `|` fails.

    >>> with_watched_pipes("cd x && sort log | uniq").removeprefix(_PROLOGUE)
    'cd x && { sort log || _failed $?; } | uniq'
    >>> with_watched_pipes("grep 'a|b' log || true")
    "grep 'a|b' log || true"
    """
    spans, at = [], 0
    words: list[re.Match[str]] = []
    while at < len(line):
        if not (token := _TOKEN.match(line, at)):
            return line
        at = token.end()
        if token["word"]:
            if token[0].startswith("#") or (not words and token[0] in _LEFT_ALONE):
                return line
            if words or token[0] not in _BEFORE_A_COMMAND:
                words.append(token)
        elif token["operator"]:
            if token[0] == "|" and words and words[0][0] not in _NOT_WATCHED:
                spans.append((words[0].start(), words[-1].end()))
            words = []
    for start, end in reversed(spans):
        line = f"{line[:start]}{{ {line[start:end]} || _failed $?; }}{line[end:]}"
    return _PROLOGUE + line if spans else line
