"""Finding the names of hosts, users and folders in a store's records and output."""

import csv
import getpass
import re
import socket
from contextlib import suppress
from typing import Any

_NAME = r"([A-Za-z0-9][\w.-]{1,79})"
_IS = r"[\"']?[ \t]*[:=][ \t]*[\"']?"
_HOST_LABEL = r"(?:\w+_)?(?:host(?:_? ?name|s|list|file)?|node_? ?(?:name|list))"
_USER_LABEL = r"(?:\w+_)?(?:user(?:_? ?name)?|logname|o_logname|account)"
# How MPIs, schedulers, profilers and benchmarks print them. Each pattern has one group.
_HOSTS = (
    rf"(?i:\b{_HOST_LABEL}){_IS}{_NAME}",
    rf"\[{_NAME}:\d+(?::\d+)?\]",
    rf"\b(?:[Oo]n (?:node|host):?|(?:JOB|STEP) [\d.]+ ON|srun: error:(?= \S+: task)) {_NAME}",
    rf"\bLinux {_NAME} \d+\.\d+\.\d+",
    rf"<name>(?:Hostname|Node Name|MPI Processor Name)</name><value>{_NAME}",
    rf"\bBuilt .* by \S+ on {_NAME}",
    rf"^Info: 1 NAMD +\S+ +\S+ +\d+ +{_NAME}",
    r'^[ \t]*(?:\((?=\S+ \d+\)$)|"(?=\S+\.\d+"$))([A-Za-z][\w-]{{1,79}})',
    rf"^{_NAME}(?::rank\d+|\.\d+PSM)",
)
_USERS = (
    rf"(?i:\b{_USER_LABEL}){_IS}{_NAME}",
    rf"(?:/(?:home\w{{0,8}}|[Uu]sers?|u|scratch)/|(?<![\w/])~(?=[\w.-]+/)){_NAME}",
    rf"\be?[ug]id=\d+\({_NAME}\)",
    rf"^[-dl][-rwxsStT]{{9}}[.+@]? +\d+ +{_NAME} ",
    rf"<name>username</name><value>{_NAME}",
    rf"\bBuilt .* by {_NAME} on ",
    rf"^Info: 1 NAMD +\S+ +\S+ +\d+ +\S+ +{_NAME}",
)
_HOST, _USER = (re.compile("|".join(patterns), re.MULTILINE) for patterns in (_HOSTS, _USERS))
_HOST_KEY, _USER_KEY = re.compile(rf"(?i){_HOST_LABEL}|node"), re.compile(rf"(?i){_USER_LABEL}")
# Not a symbol's version, as in memcpy@GLIBC_2.14, nor a package's, an image's or a file's hash.
_LOGIN = re.compile(
    r"(?<![\w.@+-])([a-z][\w.+-]{1,63})@(?!plt\b|sha256|tls|got|[0-9a-f]{16,}\b)"
    r"([a-z][a-z0-9.-]{1,79})"
)
_QUOTED_PATH = re.compile(r"""['"]~?(/[^'"\n]*/[^'"\n]*)['"]""")
_FOLDER_WITH_SPACES = re.compile(r"[\w.()+&'-]+(?: [\w(&][\w.()+&'-]*){1,5}")
_FIRST_FOLDER = re.compile(r"(?<![^\s'\"=:,(])/([\w.-]+)/[\w.-]")
# Words that the patterns above find in ordinary output.
ORDINARY = {
    *("the", "an", "is", "was", "and", "with", "not", "none", "null", "true", "false", "yes", "no"),
    *("default", "all", "any", "time", "name", "auto", "tmp", "temp", "data", "shared", "local"),
    *("work", "jobs", "cpu", "gpu", "device", "host", "node", "linux", "admin", "mode", "list"),
}


class Names:
    """The names that were seen so far. It starts with this machine's and this user's."""

    def __init__(self) -> None:
        self.hosts, self.users = {socket.gethostname()}, set[str]()
        self.recorded_hosts: set[str] = set()
        """Those on which trials ran. Unlike the others, they were not guessed from a text."""
        self.first_folders: set[str] = set()
        self.folders_with_spaces: set[str] = set()
        self._seen: set[int] = set()
        with suppress(KeyError, OSError):
            self.users.add(getpass.getuser())

    def search(self, data: Any, key: str = "") -> None:
        """Note the names in a text, or in all texts of something that JSON can hold."""
        if isinstance(data, dict):
            for name, value in data.items():
                self.search(name)
                self.search(value, name)
        elif isinstance(data, list):
            for item in data:
                self.search(item, key)
        elif isinstance(data, str) and (mark := hash((key, data))) not in self._seen:
            self._seen.add(mark)
            self._search_text(data)
            if data.startswith(("/", "~/")) and "\n" not in data and key != "unit":
                self._search_path(data)
            for label, found in ((_HOST_KEY, self.hosts), (_USER_KEY, self.users)):
                if label.fullmatch(key) and not data.startswith(("/", "(", "<")):
                    found.update(re.findall(rf"(?<![^\s,]){_NAME}", data))

    def search_table(self, text: str) -> None:
        """Note the names in the columns of an imported table that are headed like `host`."""
        lines = text.splitlines()
        delimiter = max(",;\t", key=text[:4096].count)
        with suppress(csv.Error):
            for row in csv.DictReader(lines, delimiter=delimiter, restkey=""):
                self.search({name.strip(): value for name, value in row.items()})

    def _search_text(self, text: str) -> None:
        for pattern, found in ((_HOST, self.hosts), (_USER, self.users)):
            found.update(
                match[match.lastindex or 0].rstrip(".") for match in pattern.finditer(text)
            )
        for user, host in _LOGIN.findall(text) if "@" in text else ():
            self.users.add(user)
            self.hosts.add(host.rstrip("."))
        if "/" in text:
            self.first_folders.update(_FIRST_FOLDER.findall(text))
            for path in _QUOTED_PATH.findall(text):
                self._search_path(path)

    def _search_path(self, path: str) -> None:
        parts = path.split("/")
        self.first_folders.add(parts[1])
        self.folders_with_spaces.update(filter(_FOLDER_WITH_SPACES.fullmatch, parts))
