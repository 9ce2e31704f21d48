"""Writing a copy of a whole store with pseudonyms, and checking that its values are the same."""

import json
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from chpce_lab.errors import LabError, StoreError
from chpce_lab.exchange.export.anonymize import impersonal_names
from chpce_lab.exchange.export.names import Names
from chpce_lab.exchange.export.pseudonyms import Pseudonyms
from chpce_lab.exchange.export.write import check_export
from chpce_lab.exchange.importing.reread import reread_store
from chpce_lab.exchange.tables.read import TABLE
from chpce_lab.store import Store, open_store
from chpce_lab.store.answers import EXPERIMENTS
from chpce_lab.store.folder import StoreFolder, draft_beside, is_store
from chpce_lab.store.journal import AppendOnlyFile, Record, encode_records, read_journal
from chpce_lab.store.raw import pack, read_outputs
from chpce_lab.store.records import Context
from chpce_lab.store.results import from_record
from chpce_lab.store.writer import Writer
from chpce_runners.observation import OUTPUT

_OWN_FILES = {"store.json", "studies", "journal", "raw", "datasets", "logs", EXPERIMENTS}
# These hold ids and fixed words.
_KEPT_FIELDS = {"type", "id", "run", "cell", "context", "round", "kind", "status", "tool", "fresh"}


def publish_store(
    store: Store, out: Path, benchmarks: Sequence[str] = (), hidden: Sequence[str] = ()
) -> list[str]:
    """Copy a store with pseudonyms for its hosts, users and local paths.

    Parameters
    ----------
    store
        The store to copy. It is only read.
    out
        A new or empty folder. It appears only once the copy is whole.
    benchmarks
        The benchmarks to copy. By default all, with the logs and the experiments of `why`.
    hidden
        Further texts to replace, such as the name of a project.

    Returns
    -------
    list of str
        A warning for each thing that was left out.
    """
    check_export(store, out, benchmarks)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise LabError(f"{out} exists already. Name a new or empty folder.")
    inner = store.path / EXPERIMENTS
    sources = {"": store} | (
        {EXPERIMENTS: open_store(inner)} if is_store(inner) and not benchmarks else {}
    )
    logs = (
        [] if benchmarks else [p for s in sources.values() for p in sorted(s.path.glob("logs/*"))]
    )
    pseudonyms = _pseudonyms(list(sources.values()), logs, hidden)
    others = sorted(p.name for p in store.path.glob("[!.]*") if p.name not in _OWN_FILES)
    warnings = [f"Left out, as no part of a store: {', '.join(others)}."] if others else []
    if kept := ", ".join(pseudonyms.kept_hosts):
        warnings.append(
            f"The host name {kept} stays in labels and output, where it is also an ordinary word. "
            "--hide replaces it everywhere."
        )
    draft = draft_beside(out.resolve())
    try:
        for place, source in sources.items():
            names = benchmarks or source.benchmarks()
            warnings += _copy_checked(source, draft / place, names, pseudonyms)
        for log in logs:
            (copy := draft / pseudonyms.text(str(log.relative_to(store.path)))).parent.mkdir(
                parents=True, exist_ok=True
            )
            copy.write_text(pseudonyms.text(_log_text(log)), encoding="utf-8")
        open_store(draft).write_netcdf()
        draft.replace(out.resolve())
    except OSError as error:
        raise LabError(f"Cannot write {out}: {error.strerror}. Name another place.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return list(dict.fromkeys(warnings))


def _pseudonyms(stores: Sequence[Store], logs: Sequence[Path], hidden: Sequence[str]) -> Pseudonyms:
    names, kept = Names(), set[str]()
    for store in stores:
        folder, seen = StoreFolder(store.path), set()
        names.search(str(store.path.resolve()))
        for journal in (folder.studies, *map(folder.journal, store.benchmarks())):
            for record in read_journal(journal).records:
                names.search({k: v for k, v in record.items() if k not in _KEPT_FIELDS})
                kept.update(
                    record, *(_keys(record.get(k)) for k in ("metrics", "parameters", "node"))
                )
                if record["type"] == "cell":
                    kept.update(_impersonal_labels(record))
                elif record["type"] == "context" and (host := record.get("node", {}).get("host")):
                    names.recorded_hosts.add(host)
                if "outputs" in record and (link := _link(record)) not in seen:
                    seen.add(link)
                    for name, text in _outputs(record, folder, []).items():
                        names.search(_parsed(name, text))
                        if name == TABLE:
                            names.search_table(text)
    for log in logs:
        names.search(_log_text(log))
    return Pseudonyms(names, kept, hidden)


def _impersonal_labels(cell: Record) -> set[str]:
    labels = " ".join(cell.get(key, "") for key in ("benchmark", "env", "arch", "runtime", "tool"))
    return {*labels.split(), *re.split("[-_ ]", labels)} & impersonal_names()


def _copy_checked(
    source: Store, target: Path, benchmarks: Sequence[str], pseudonyms: Pseudonyms
) -> list[str]:
    """Copy a store, but not the raw output of a benchmark that would then be read differently."""
    if len({pseudonyms.text(name) for name in benchmarks}) < len(set(benchmarks)):
        raise LabError("Two benchmarks would get one name. Export them apart, with --benchmark.")
    outdated = reread_store(source.path, benchmarks, dry_run=True).changed
    without_output: set[str] = set()
    while True:
        warnings = _Copier(source, pseudonyms, without_output).copy(target, benchmarks)
        expected = {pseudonyms.text(name): outdated.get(name, 0) for name in benchmarks}
        differing = set(_read_differently(open_store(target), expected))
        affected = {name for name in benchmarks if pseudonyms.text(name) in differing}
        if not affected - without_output:
            return warnings + [
                f"The raw output of {name} is left out: with pseudonyms it would give other values."
                for name in sorted(without_output)
            ]
        without_output |= affected
        shutil.rmtree(target)


def _read_differently(copy: Store, outdated: dict[str, int]) -> Iterator[str]:
    """Yield benchmarks. `outdated` counts the trials of each that a reread changes in any case."""
    if not (names := [name for name in outdated if name in copy.benchmarks()]):
        return
    changed = reread_store(copy.path, names, dry_run=True).changed
    for name in (name for name in names if changed.get(name, 0) != outdated[name]):
        before = _values(copy, name)
        # An imported cell's id is a hash of its labels. Rereading renews it, and keeps the values.
        reread_store(copy.path, [name])
        if _values(copy, name) != before:
            yield name


def _values(store: Store, benchmark: str) -> dict[str, Any]:
    return {t["id"]: (t["status"], t["values"]) for t in store.results(benchmark).trials}


class _Copier:
    """Writes one store's records and raw output with pseudonyms."""

    def __init__(self, source: Store, pseudonyms: Pseudonyms, without: Collection[str]) -> None:
        self._folder, self._pseudonyms, self._without = (
            StoreFolder(source.path),
            pseudonyms,
            without,
        )
        self._warnings: list[str] = []
        self._links: dict[str, Record] = {}
        self._contexts: dict[str, str] = {}

    def copy(self, target: Path, benchmarks: Sequence[str]) -> list[str]:
        with Writer(target) as writer:
            studies = read_journal(self._folder.studies).records
            if set(benchmarks) != set(self._folder.benchmarks()):
                for run in (record for record in studies if "wants" in record):
                    run["wants"] = [w for w in run["wants"] if w["benchmark"] in benchmarks]
                studies = [record for record in studies if record.get("wants", True)]
            writer.add_study_records(list(map(self._record, studies)))
            for name in dict.fromkeys(benchmarks):
                records = read_journal(self._folder.journal(name)).records
                copies = list(map(self._record, records))
                for record, copy in zip(records, copies, strict=True):
                    if "outputs" in record:
                        copy["context"] = self._contexts.get(record.get("context", ""), "")
                        copy |= self._output(record, writer, name)
                writer.flush()
                path = writer.folder.journal(self._pseudonyms.text(name)) / f"{writer.id}.jsonl"
                with closing(AppendOnlyFile(path)) as file:
                    file.append(encode_records(copies))
        return self._warnings

    def _record(self, record: Record) -> Record:
        copy = {
            key: value if key in _KEPT_FIELDS else self._pseudonyms.data(value, key)
            for key, value in record.items()
            if key != "crc"
        }
        if record.get("type") == "context":  # Its id is a hash that could confirm a guessed host.
            copy["id"] = self._contexts[record["id"]] = from_record(Context, copy).id
        return copy

    def _output(self, record: Record, writer: Writer, benchmark: str) -> Record:
        if benchmark in self._without:
            return writer.stage_outputs({})
        if (link := _link(record)) not in self._links:  # The runs of one file share its text.
            outputs = {}
            for name, text in _outputs(record, self._folder, self._warnings).items():
                content = self._pseudonyms.data(_parsed(name, text))
                written = content if isinstance(content, str) else json.dumps(content)
                outputs[self._pseudonyms.text(name)] = written.encode(errors="replace")
            self._links[link] = writer.stage_outputs(pack(outputs))
            writer.flush_if_full()
        return self._links[link]


def _link(record: Record) -> str:
    return f"{record.get('raw')} {record['outputs']}"


def _outputs(record: Record, folder: StoreFolder, warnings: list[str]) -> dict[str, str]:
    """Return the texts of a trial's output, and add a warning about any other."""
    try:
        outputs = read_outputs(folder.raw_file(record.get("raw")), record["outputs"])
    except StoreError as error:
        warnings.append(str(error))
        return {}
    # In other encodings and in packed files, a name would go unseen.
    binary = [n for n, text in outputs.items() if "\0" in text and "\ufffd" in text]
    warnings += [f"The binary file {name} is left out of the raw output." for name in binary]
    return {name: text for name, text in outputs.items() if name not in binary}


def _parsed(name: str, text: str) -> Any:
    """Return an observation's data, in whose JSON text a name may be escaped, or else the text."""
    try:
        return json.loads(text) if name.startswith(OUTPUT) else text
    except ValueError:
        return text


def _keys(data: object) -> list[str]:
    return list(data) if isinstance(data, dict) else []


def _log_text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
