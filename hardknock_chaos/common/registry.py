"""The loader of faults, reflexes and protocols. Built-in ones and plugins alike are entry points."""

import inspect
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from importlib.metadata import Distribution, EntryPoint, entry_points
from traceback import walk_tb
from typing import Generic, TypeVar

from hardknock_chaos.errors import UsageError

T = TypeVar("T")

_REINSTALL = "Install hardknock-chaos again. In a checkout, run `make compiled` or `pip install --editable .`"
_installed = cache(entry_points)


@cache
def _package(distribution: Distribution | None) -> str:
    return f"{distribution.name} {distribution.version}" if distribution else "an unknown package"


def _is_built_in(entry: EntryPoint) -> bool:
    return _package(entry.dist).startswith("hardknock-chaos ")


def plugin_behind(error: BaseException) -> str | None:
    """The package of a plugin whose code was running when this error was raised."""
    modules = {frame.f_globals.get("__name__") for frame, _ in walk_tb(error.__traceback__)}
    groups = (group for group in _installed().groups if group.startswith("hardknock_chaos."))
    entries = (entry for group in groups for entry in _installed().select(group=group))
    return next(
        (_package(each.dist) for each in entries if each.module in modules and not _is_built_in(each)), None
    )


class Registry(Generic[T]):
    """The classes of one entry point group, by name. A class is imported only when it is asked for."""

    def __init__(self, group: str, noun: str, base: type, name_of: Callable[[type[T]], object]) -> None:
        self.group = group
        self._noun, self._base, self._name_of = noun, base, name_of
        self._classes: dict[str, type[T]] = {}

    @cached_property
    def _entries(self) -> dict[str, list[EntryPoint]]:
        """By name, the entry points that claim it, with a built-in one first."""
        entries: dict[str, list[EntryPoint]] = {}
        for entry in _installed().select(group=f"hardknock_chaos.{self.group}"):
            entries.setdefault(entry.name, []).insert(0 if _is_built_in(entry) else len(entries), entry)
        if not any(_is_built_in(first) for first, *_ in entries.values()):
            raise UsageError(f"the installed metadata of hardknock-chaos lists no {self.group}", _REINSTALL)
        return entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __getitem__(self, name: str) -> type[T]:
        """The class of this name. UsageError says why there is none."""
        if name not in self._entries:
            fix = "Install the plugin that provides it. If a newer hardknock-chaos has it built in, upgrade."
            raise UsageError(f"the {self._noun} '{name}' is not installed", fix)
        if name not in self._classes:
            if self.plugin(name):  # A built-in one stays at work, whoever else claims its name.
                self._refuse_a_clash(name)
            self._classes[name] = self._load(self._entries[name][0])
        return self._classes[name]

    def get(self, name: str) -> type[T] | None:
        """The class of this name, or None if its plugin is missing or broken."""
        try:
            return self[name]
        except UsageError:
            if name in self._entries and not self.plugin(name):
                raise
            return None

    def flaw(self, name: str) -> UsageError | None:
        """Why a campaign may not use this name."""
        try:
            self[name]
            self._refuse_a_clash(name)
        except UsageError as error:
            return error
        return None

    @cached_property
    def usable(self) -> dict[str, type[T]]:
        """Every class that loads: the built-in ones in their `sort_order`, and then plugins by name."""
        found = [(name, each) for name in self if (each := self.get(name))]
        found.sort(
            key=lambda pair: (1, pair[0]) if self.plugin(pair[0]) else (0, vars(pair[1])["sort_order"])
        )
        return dict(found)

    def plugin(self, name: str) -> str | None:
        """The package and version that provide this name. None if it is built in, or not installed."""
        entries = self._entries.get(name)
        return _package(entries[0].dist) if entries and not _is_built_in(entries[0]) else None

    def _refuse_a_clash(self, name: str) -> None:
        if len(entries := self._entries[name]) > 1:
            packages = " and ".join(sorted(_package(each.dist) for each in entries))
            fix = f"Uninstall the plugin that you do not need, or give its {self._noun} another name."
            raise UsageError(f"{packages} each have a {self._noun} named '{name}'", fix)

    def _load(self, entry: EntryPoint) -> type[T]:
        try:
            found: type[T] = entry.load()
        except (Exception, SystemExit) as error:
            flaw = f"cannot be imported ({type(error).__name__}: {error})"
        else:
            if not (isinstance(found, type) and issubclass(found, self._base)):
                flaw = f"is not a subclass of hardknock_chaos.plugins.{self._base.__name__}"
            elif inspect.isabstract(found):
                flaw = f"lacks the method {', '.join(sorted(vars(found)['__abstractmethods__']))}"
            elif self._name_of(found) != entry.name:
                flaw = f"calls itself {self._name_of(found)!r}, and its entry point must have the same name"
            else:
                return found
        package = _package(entry.dist)
        fix = _REINSTALL if _is_built_in(entry) else f"Repair, upgrade or uninstall {package.split()[0]}."
        raise UsageError(f"the {self._noun} '{entry.name}' of {package} is broken: {entry.value} {flaw}", fix)
