"""Recipes in words. None is known to work on the user's agent until it is verified there."""

from hardknock_chaos.recipes.catalogue import known_clients
from hardknock_chaos.results import Recipe, RecipeCheck, Reflex

_COMMIT = {True: "Commit your agent as it is. ", False: "", None: "Commit your agent, if you have not. "}


def introduction(recipe: Recipe) -> str:
    """What goes before the lines."""
    client = known_clients().get(recipe.client)
    title = client.title if client else recipe.client
    said = [
        f"Advice for {title}, not yet verified on your agent: put this {recipe.where.rstrip('.')}.",
        recipe.why,
    ]
    if recipe.version not in (None, recipe.tested_with):
        said.append(f"It was tested with {recipe.tested_with}, and your agent has {recipe.version}.")
    return " ".join(filter(None, said))


def language_of(recipe: Recipe) -> str:
    client = known_clients().get(recipe.client)
    return client.language if client else ""


def how_to_verify(check: RecipeCheck) -> str:
    """What goes before the check's command."""
    return f"{_COMMIT[check.commit_first]}Paste a fix, and verify it:"


def arm_command(reflex: Reflex) -> str:
    return f"hardknock-chaos reflex arm {reflex.reflex_id}"


def how_to_use(reflex: Reflex) -> str:
    """A supported reflex's way into the user's real runs."""
    if reflex.recipe:
        return f"try the lines that `hardknock-chaos reflex show {reflex.reflex_id}` gives"
    arming = "" if reflex.armed else f"`{arm_command(reflex)}`, and then "
    return f"{arming}run your agent under `hardknock-chaos guard`"
