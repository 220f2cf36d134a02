"""A Dialogflow ES agent, as its exported archive or unpacked."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .files import expecting, parse_json, read_lines
from .findings import Findings
from .records import Record, parse_record
from .segments import Segment, to_record

MAX_UNPACKED_BYTES = 500 * 2**20


def is_agent_folder(path: Path) -> bool:
    return (path / "agent.json").is_file() and (path / "intents").is_dir()


def read_dialogflow(path: Path, found: Findings) -> Iterator[Record]:
    if path.is_dir():
        yield from _read_agent(path, found)
        return
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"{path}: over {MAX_UNPACKED_BYTES // 2**20} MB when unpacked.")
            agents = [name for name in archive.namelist() if Path(name).name == "agent.json"]
            if not agents:
                raise ValueError(f"{path}: not a Dialogflow export, as it has no agent.json.")
            yield from _read_agent(
                zipfile.Path(archive, agents[0].removesuffix("agent.json")), found
            )
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise ValueError(f"{path}: the archive cannot be read ({error}).") from None


def _load(path: Any) -> Any:
    with path.open("rb") as file:
        return parse_json("".join(read_lines(file, str(path))), str(path))


def _files(
    folder: Any, kind: str, language: str, found: Findings
) -> Iterator[tuple[str, Any, Any]]:
    """Give where each list of phrases or entries is, what it belongs to, and the list."""
    for path in sorted(folder.iterdir(), key=str) if folder.exists() else ():
        owner, mark, own_language = path.name.removesuffix(".json").rpartition(f"_{kind}_")
        if mark and own_language.lower() == language.lower():
            yield str(path), _load(folder / f"{owner}.json"), _load(path)
        elif mark:
            found.note("files in the agent's other languages, left out", str(path))


def _read_agent(root: Any, found: Findings) -> Iterator[Record]:
    with expecting(str(root / "agent.json"), "a Dialogflow ES agent"):
        language = _load(root / "agent.json")["language"]
    for origin, settings, entries in _files(root / "entities", "entries", language, found):
        with expecting(origin, "a list of entries"):
            entity = found.entity(settings["name"], origin)
            for entry in entries:
                if settings.get("isRegexp"):
                    entity.patterns.append(entry["value"])
                elif "@" in entry["value"] and settings.get("isEnum"):
                    found.note("entries made of other entities, left out", origin)
                else:
                    entity.add_value(entry["value"], entry.get("synonyms", ()))
    for name, intent, phrases in _files(root / "intents", "usersays", language, found):
        with expecting(name, "a list of training phrases"):
            for response in intent.get("responses", ()):
                for parameter in response.get("parameters", ()):
                    if parameter.get("isList"):
                        found.entity(found.add_slot(*[parameter["name"]] * 2), name).multiple = True
            for i, phrase in enumerate(phrases, 1):
                if phrase.get("isTemplate"):
                    found.note("template phrases, left out", f"{name}, phrase {i}")
                    continue
                data = to_record([_segment(part, found) for part in phrase["data"]], None).to_dict()
                yield parse_record({**data, "intent": intent["name"]}, f"{name}, phrase {i}", found)


def _segment(part: dict[str, str], found: Findings) -> Segment:
    entity = part.get("meta", "").removeprefix("@")
    if entity in ("", "sys.ignore"):
        return Segment(part["text"], None)
    return Segment(part["text"], found.add_slot(part.get("alias") or entity, entity))
