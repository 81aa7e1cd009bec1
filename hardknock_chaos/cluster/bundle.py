"""A run's campaign, snapshot and files: packed on the coordinator, and unpacked on a worker.

Each file lies at its original absolute path under a new root, so `$HK_CAMPAIGN_DIR/../x` still finds it.
"""

import io
import os
import pickle
import re
import tarfile
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hardknock_chaos.campaign.commands.needs import travelling_files
from hardknock_chaos.campaign.loading.loader import check_this_host
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.plugins import NOT_INSTALLED, versions_of, within_reach_of
from hardknock_chaos.cluster.blobs import Blob, stored
from hardknock_chaos.cluster.env_files import with_own_secrets, without_secrets
from hardknock_chaos.cluster.mcp_files import without_keys
from hardknock_chaos.dojo.git import Git, create_bare
from hardknock_chaos.dojo.snapshots.cache import cache_root
from hardknock_chaos.dojo.snapshots.own_output import IN_EVIDENCE, without_own_output
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.dojo.user_files.fingerprints import walk
from hardknock_chaos.dojo.user_files.folder_files import files_under
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.home import evidence_home

MAX_FOLDER_BYTES = 256 * 2**20
MAX_FOLDER_FILES = 50_000
_SECRET = re.compile(
    r"/(?:\.env(?:rc|\.(?!example$|sample$|template$)[^/]*)?|[^/]+\.(?:env|key|p12|pfx)|[^/]*key[^/]*\.pem"
    r"|\.netrc|\.npmrc|\.pypirc|\.pgpass|\.git-credentials|id_(?:rsa|ecdsa|ed25519)|credentials(?:\.json)?"
    r"|\.(?:ssh|aws|gnupg|kube|docker)/.*)$"
)


@dataclass(frozen=True)
class RunBundle:
    """All that a worker needs to run a run's trials. `objects` and `files` are the digests of blobs."""

    campaign: bytes
    """Pickled so that its paths can be moved."""
    snapshot: Snapshot
    objects: str
    files: str
    plugins: dict[str, str]
    """The coordinator's version of each plugin that a trial may use."""
    withheld: tuple[str, ...] = ()
    """The files that stay behind because their names are those of secrets."""


def pack(
    campaign: Campaign, snapshot: Snapshot, leave_out: Sequence[Path], scratch: Path
) -> tuple[RunBundle, list[Blob]]:
    with (scratch / "objects").open("wb") as stream:
        arguments = ("pack-objects", "--revs", "--stdout", "--threads=1", "--quiet")
        Git(snapshot.store).run(*arguments, stdin=f"{snapshot.tree}\n".encode(), into=stream)
    try:
        in_folder, secrets = folder_of(campaign, leave_out)
        places = _places(campaign, in_folder, set(map(str, leave_out)))
        _archive(places, scratch / "files")
    except OSError as error:
        cause = f"{error.filename or 'a file'} cannot be packed for the workers: {error.strerror or error}"
        raise UsageError(cause, "Make it readable, or list `files` without it.") from error
    objects, files = Blob.of(scratch / "objects"), Blob.of(scratch / "files")
    _Packer(pickled := io.BytesIO()).dump(without_keys(without_secrets(campaign)))
    withheld = tuple(os.path.relpath(each, campaign.folder) for each in secrets if each not in places)
    plugins = versions_of(within_reach_of(campaign))
    bundle = RunBundle(pickled.getvalue(), snapshot, objects.digest, files.digest, plugins, withheld)
    return bundle, [objects, files]


def unpack(bundle: RunBundle, folder: Path) -> tuple[Campaign, Snapshot]:
    root = folder / "files"
    with tarfile.open(stored(bundle.files)) as archive:
        archive.extraction_filter = getattr(tarfile, "tar_filter", None)  # Python 3.11.4 brought it.
        archive.extractall(root)
    _check_plugins(bundle.plugins, versions_of(bundle.plugins))  # First, as the pickle imports them.
    campaign = with_own_secrets(_Unpacker(bundle.campaign, root).load())
    _check_plugins(bundle.plugins, versions_of(within_reach_of(campaign)))
    check_this_host(campaign)
    git = create_bare(folder / "snapshot.git")
    (objects := git.directory / "objects/pack/pack-snapshot.pack").parent.mkdir(exist_ok=True)
    objects.symlink_to(stored(bundle.objects))
    git.run("index-pack", str(objects))
    return campaign, replace(bundle.snapshot, store=git.directory)


def _check_plugins(coordinators: dict[str, str], own: dict[str, str]) -> None:
    for key in coordinators | own:
        there, here = coordinators.get(key, NOT_INSTALLED), own.get(key, NOT_INSTALLED)
        if there != here:
            raise UsageError(
                f"the plugin {key} is {there} on the coordinator, and {here} on the worker",
                "Install the same plugins on the coordinator and on every worker.",
            )


class _Packer(pickle.Pickler):
    def persistent_id(self, value: object) -> str | None:
        return str(value) if isinstance(value, Path) and value.is_absolute() else None


class _Unpacker(pickle.Unpickler):
    def __init__(self, pickled: bytes, root: Path) -> None:
        super().__init__(io.BytesIO(pickled))
        self._root = root

    def persistent_load(self, path: str) -> Path:
        return self._root / path.lstrip("/")


def _places(campaign: Campaign, in_folder: Sequence[Path], leave_out: Collection[str]) -> set[Path]:
    """The paths to pack. Links stay links, as a grader is hidden from the agent under its real name too."""
    places: set[Path] = set()

    def add(path: Path) -> Path:
        here = Path("/")
        for part in path.parts[1:]:
            if (here := here / part).is_symlink():
                places.add(here)
                here = Path(os.path.realpath(here))
        places.add(here)
        return here

    folders = [campaign.folder, campaign.workspace.path, *(each.cwd for each in campaign.services.values())]
    for path in filter(None, (*folders, *in_folder)):
        add(path)
    for path in (campaign.file, *travelling_files(campaign)):
        for inner, files in walk(str(add(path)), leave_out):
            for each in (*inner, *files):
                add(Path(each))
    return places


def _archive(places: Collection[Path], file: Path) -> None:
    """Write a tar file with no times or owners, so that the same files make the same blob."""
    with tarfile.open(file, "w") as archive:
        for path in sorted(places):
            entry = tarfile.TarInfo(str(path).lstrip("/") or ".")
            entry.mode = 0o700
            if path.is_symlink():
                entry.type = tarfile.SYMTYPE
                entry.linkname = os.path.relpath(os.path.realpath(path), path.parent)
                archive.addfile(entry)
            elif path.is_dir():
                entry.type = tarfile.DIRTYPE
                archive.addfile(entry)
            elif path.is_file():
                status = path.stat()
                entry.size, entry.mode = status.st_size, status.st_mode & 0o777 | 0o600
                with path.open("rb") as stream:
                    archive.addfile(entry, stream)


def folder_of(campaign: Campaign, own_output: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """What is sent of the campaign's folder and each service's `cwd`, and the secrets that stay behind."""
    tops = [
        campaign.folder.resolve(),
        *(each.cwd.resolve() for each in campaign.services.values() if each.cwd),
    ]
    ours = [*own_output, cache_root(), *(evidence_home() / name for name in IN_EVIDENCE)]
    # An output folder that contains the campaign's folder must not hide it.
    left_out = {path.resolve() for path in ours} - {tops[0], *tops[0].parents}
    sizes: Counter[str] = Counter()
    found, secrets, total = [], [], 0
    for path in files_under(tops, set(map(str, left_out)), with_folders=True):
        if Path(path).is_file():
            if _SECRET.search(path) or _SECRET.search(os.path.realpath(path)):
                secrets.append(Path(path))
                continue
            total += (size := Path(path).stat().st_size)
            sizes[os.path.relpath(path, tops[0]).partition("/")[0]] += size
        found.append(path)
        if total > MAX_FOLDER_BYTES or len(found) > MAX_FOLDER_FILES:
            raise _too_large(tops[0], found, sizes, by_size=total > MAX_FOLDER_BYTES)
    return [Path(each) for each in without_own_output(Path("/"), found)], secrets


def _too_large(top: Path, found: Sequence[str], sizes: Counter[str], *, by_size: bool) -> UsageError:
    counts = sizes if by_size else Counter(os.path.relpath(path, top).partition("/")[0] for path in found)
    limit = f"{MAX_FOLDER_BYTES // 2**20} MiB" if by_size else f"{MAX_FOLDER_FILES:,} files"
    return UsageError(
        f"the campaign's folder, {top}, is too large to send to the workers: it holds over {limit}, "
        f"above all in {counts.most_common(1)[0][0]}",
        "Add what no trial needs to a .gitignore, or move the campaign to a folder of its own. "
        "What `files` lists is sent whatever its size, even if git ignores it.",
    )
