"""What each choice at a site did, with the site's features: all that a policy learns from."""

import dataclasses
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

from xla_ml.compiler.codec import decode, encode
from xla_ml.errors import XlaMlError
from xla_ml.measure.store import Store, Target

# The row that lists a record's features is under this module, and its digest.
_NAMES = "features"


@dataclass(frozen=True)
class Effect:
    """A choice, beside leaving the site to XLA. The defaults are for what was not measured."""

    # These are of what was timed: the site's cut, or the whole program.
    speedup: float = 1
    cpu_speedup: float = 1
    added_compile_secs: float = 0
    # Ratios of the whole program's bytes, with the library's scratch, and of its instructions.
    memory: float = 1
    size: float = 1


@dataclass(frozen=True)
class SiteRecord:
    module: str
    family: str
    split: str
    # What was timed, as a share of the program's time.
    share: float
    # Whether the effects have memory and size.
    is_lowered: bool
    features: dict[str, float]
    effects: dict[str, Effect]

    def put(self, store: Store, target: Target, module: str) -> None:
        """A site that was measured again to the same effect stays one record."""
        names, values = [*self.features], [*map(rounded, self.features.values())]
        store.put("sites", target, _NAMES, digest(names), {"names": names})
        effects = {a: [*map(rounded, dataclasses.astuple(e))] for a, e in self.effects.items()}
        measured = {"names": digest(names), "features": values, "effects": effects}
        record = {**vars(self), "share": rounded(self.share), **measured}
        store.put("sites", target, module, digest(measured), record)


def site_records(store: Store) -> Iterator[tuple[Target, SiteRecord]]:
    """Of every machine and every version of XLA."""
    rows = [*store.everything("sites")]
    try:
        names = {key: record["names"] for _, module, key, record in rows if module == _NAMES}
        for target, _, _, record in rows:
            if "effects" in record:
                features = dict(zip(names[record["names"]], record["features"], strict=True))
                effects = {name: Effect(*values) for name, values in record["effects"].items()}
                parts = {**record, "features": features, "effects": effects}
                yield Target.parse(target), decode(SiteRecord, parts)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise XlaMlError(f"the store has a damaged site ({error!r}); name another store") from None


def rounded(value: float) -> float:
    """No timer is as exact as this, and more digits would double the size of an export."""
    return float(f"{value:.3g}")


def digest(value: object) -> str:
    return hashlib.sha256(encode(value)).hexdigest()[:12]
