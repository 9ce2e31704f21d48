"""Which values of environment variables an observation may hold."""

import hmac
import re
from collections.abc import Mapping

from chpce_runners.system.logs import hide_secrets
from chpce_runners.system.variables import is_secret, storable

_SECRET_NAME = re.compile(
    r"(?i)COOKIE|SESSION|PRIVATE|SIGNATURE|WEBHOOK|BEARER|CREDS|.PWD$(?<!OLDPWD)"
    r"|(^|_)(PW|PIN|PAT|PSK|OTP|JWT|DSN|SAS|SALT|CERT)(_|$)"
)
_NO_PASSWORD = re.compile(r"(?i)BYPASS|PASSES")
_SECRET_VALUE = re.compile(
    r"(?i)://[^/\s]*@|\w:[^\s/@]+@\w|-----BEGIN|\b(bearer|basic) \S{8}"
    r"|(key|token|secret|pass(word|wd)?|pwd|sig(nature)?|auth\w*)[\"']?\s*[=:]"
)
_WORD = re.compile(r"[A-Za-z0-9+]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SHORTEST_SECRET = 6
_LONGEST_VALUE = 16_000

_KNOWN_NAME = re.compile(r"PATH|PWD|TMPDIR|LANG|LC_\w+|TZ|LD_\w+|PYTHON\w+|(NCCL|PSM\d?)_\w+")
_SWITCH = re.compile(r"(?i)\d{0,3}|true|false|yes|no|on|off")
# The shell's name for the observer, and the scripts that start ranks, which quote other variables.
_OWN = re.compile(r"_|CHPCE_START_\d+")


class VariableFilter:
    """Replaces values by keyed hashes, which show whether two are equal and nothing else.

    Secrets are always hidden. So is an unknown variable that the workload merely inherited from
    the user, until some process lacks it or has another value.

    Attributes
    ----------
    revealed : dict
        By its hash, each ordinary value that may be the other side of a difference.
    """

    def __init__(self, key: str, inherited: Mapping[str, str]) -> None:
        self._key, self._inherited = key.encode(), inherited
        self._key_id = hmac.digest(self._key, b"id", "sha256").hex()[:6]
        self.revealed: dict[str, str] = {}

    def apply(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Return a process's environment variables as they may be stored."""
        secrets = {
            value
            for name, value in (*self._inherited.items(), *variables.items())
            if len(value) >= _SHORTEST_SECRET and is_secret(name) and _has_secret_name(name)
            if not value.startswith("/")
        }
        for name, value in self._inherited.items():
            if variables and variables.get(name) != value and not _is_secret(name, value, secrets):
                self.revealed[self._hidden(name, value)] = value
        kept = {}
        for name, value in sorted(variables.items()):
            if _OWN.fullmatch(name):
                continue
            if _is_secret(name, value, secrets):
                kept[name] = self._hidden(name, value)
            elif _KNOWN_NAME.fullmatch(name) or _SWITCH.fullmatch(value) or storable({name: value}):
                kept[name] = value
            elif self._inherited.get(name) == value:
                kept[name] = self._hidden(name, value)
            else:
                kept[name] = self.revealed[self._hidden(name, value)] = value
        return kept

    def _hidden(self, name: str, value: str) -> str:
        message = f"{name}={value}".encode(errors="replace")
        return f"<hidden:{self._key_id}:{hmac.digest(self._key, message, 'sha256').hex()[:12]}>"


def _has_secret_name(name: str) -> bool:
    return is_secret(_NO_PASSWORD.sub("", name)) or bool(_SECRET_NAME.search(name))


def _is_secret(name: str, value: str, secrets: set[str]) -> bool:
    if _has_secret_name(name) or len(value) > _LONGEST_VALUE or _SECRET_VALUE.search(value):
        return True
    # Package managers put hashes in the names of folders.
    words = _WORD.findall(re.sub(r"(?:^|(?<=[:= ]))/(?!/)[^: ]*", "", value))
    return any(map(_looks_random, words)) or hide_secrets(value, secrets) != value


def _looks_random(word: str) -> bool:
    changes_of_case = len(re.findall(r"[a-z][A-Z]", word))
    return len(re.findall(r"\d[A-Za-z]", word)) >= 2 or changes_of_case >= len(word) / 5
