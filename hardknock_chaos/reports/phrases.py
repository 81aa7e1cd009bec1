"""Bits of text that every kind of report uses."""

from hardknock_chaos.units import rough_duration


def duration(milliseconds: float | None) -> str:
    return "-" if milliseconds is None else rough_duration(milliseconds / 1000)


def show_command(id: str) -> str:
    return f"hardknock-chaos show {id}"


def replay_command(id: str) -> str:
    return f"hardknock-chaos replay {id}"
