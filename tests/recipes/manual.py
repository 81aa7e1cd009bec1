"""The manual's table of clients. `python -m tests.recipes.manual` brings it up to date."""

import re
from pathlib import Path

from hardknock_chaos.recipes.catalogue import known_clients

PAGE = Path(__file__).parents[2] / "docs" / "reference" / "recipes.md"


def updated(page):
    rows = ["| `client` | Library | Tested with | Recipes |", "|---|---|---|---|"]
    for name, client in known_clients().items():
        recipes = ", ".join(f"`{each.name}`" for each in client.recipes)
        rows.append(f"| `{name}` | {client.title} | {client.tested_with} | {recipes} |")
    return re.sub(r"(?s)(?<=<!-- clients -->\n).*(?=<!-- end -->)", "\n" + "\n".join(rows) + "\n\n", page)


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text()))
