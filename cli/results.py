"""A folder of results, in which a command touches only the files that it wrote itself."""

import hashlib
import itertools
import json
import os
import tempfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

_RECORD = ".ecotone-results.json"  # for each file, the digests that it has had from us


class ResultsFolder:
    """`out`, or a new folder called after `default`, for files with some of these `names`.

    It refuses at once a folder whose files are inputs, or not ours, or may not be replaced.
    """

    def __init__(
        self,
        out: Path | None,
        default: str,
        names: Collection[str],
        inputs: Iterable[Path | None],
        mend: str | None,
    ) -> None:
        """Earlier results are replaced, unless there is a `mend` to offer in their place."""
        self.path = out or _new_folder(default)
        self._names = names
        if self.path.exists() and not self.path.is_dir():
            raise ValueError(f"--out must be a folder, and {self.path} is a file.")
        ours = {self.path.resolve(), *((self.path / name).resolve() for name in names)}
        for each in inputs:
            if each is not None and each.expanduser().resolve() in ours:
                raise ValueError(f"The results would go over {each}. Choose another --out.")
        if (earlier := self._earlier()) and mend:
            raise ValueError(f"{self.path} has a {next(iter(earlier))} already. {mend}")

    def _earlier(self) -> dict[str, str]:
        """The digest of each earlier result."""
        record = self.path / _RECORD
        known = json.loads(record.read_bytes()) if record.exists() else {}
        found = {}
        for name in self._names:
            if os.path.lexists(file := self.path / name):
                found[name] = _digest(file.read_bytes()) if file.is_file() else ""
                if found[name] not in known.get(name, ()):
                    raise ValueError(
                        f"{file} is not as this command wrote it, so it is kept. Move it, or "
                        "choose another --out."
                    )
        return found

    def replace(self, files: Mapping[str, bytes]) -> None:
        """Write these results. Earlier ones, which would pass for them, go once all are whole."""
        earlier = self._earlier()
        record = {name: [digest] for name, digest in earlier.items()}
        for name, content in files.items():
            record.setdefault(name, []).append(_digest(content))
        drafts = {_RECORD: json.dumps(record, indent=2).encode(), **files}
        self.path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=self.path) as scratch:
            for name, content in drafts.items():
                with Path(scratch, name).open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
            for name in drafts:
                Path(scratch, name).replace(self.path / name)
        for name in earlier.keys() - files.keys():
            (self.path / name).unlink()


def study_folder(
    out: Path | None, default: str, study: str, inputs: Iterable[Path | None]
) -> ResultsFolder:
    """For a summary and a report, which are replaced only if their `study` is there to go on."""
    resumes = out is not None and (out / study).exists()
    mend = None if resumes else "Choose another --out, or delete it."
    return ResultsFolder(out, default, ("summary.csv", "report.html"), inputs, mend)


def _new_folder(name: str) -> Path:
    """The first of name, name-2, name-3… that does not exist."""
    names = (f"{name}-{n}" if n > 1 else name for n in itertools.count(1))
    return next(Path(each) for each in names if not Path(each).exists())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
