"""The files that workers get without their being listed: the campaign's folder, and each service's `cwd`."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.dojo.snapshots.cache import cache_root
from hardknock_chaos.dojo.snapshots.own_output import IN_EVIDENCE, without_own_output
from hardknock_chaos.dojo.user_files.folder_files import files_under
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.home import evidence_home

MAX_BYTES = 256 * 2**20
MAX_FILES = 50_000
_SECRET = re.compile(
    r"/(?:\.env(?:rc|\.(?!example$|sample$|template$)[^/]*)?|[^/]+\.(?:env|key|p12|pfx)|[^/]*key[^/]*\.pem"
    r"|\.netrc|\.npmrc|\.pypirc|\.pgpass|\.git-credentials|id_(?:rsa|ecdsa|ed25519)|credentials(?:\.json)?"
    r"|\.(?:ssh|aws|gnupg|kube|docker)/.*)$"
)


def folder_of(campaign: Campaign, own_output: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The paths to send, and the files that stay behind because their names are those of secrets."""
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
        if total > MAX_BYTES or len(found) > MAX_FILES:
            raise _too_large(tops[0], found, sizes, by_size=total > MAX_BYTES)
    return [Path(each) for each in without_own_output(Path("/"), found)], secrets


def _too_large(top: Path, found: Sequence[str], sizes: Counter[str], *, by_size: bool) -> UsageError:
    counts = sizes if by_size else Counter(os.path.relpath(path, top).partition("/")[0] for path in found)
    limit = f"{MAX_BYTES // 2**20} MiB" if by_size else f"{MAX_FILES:,} files"
    return UsageError(
        f"the campaign's folder, {top}, is too large to send to the workers: it holds over {limit}, "
        f"above all in {counts.most_common(1)[0][0]}",
        "Add what no trial needs to a .gitignore, or move the campaign to a folder of its own. "
        "What `files` lists is sent whatever its size, even if git ignores it.",
    )
