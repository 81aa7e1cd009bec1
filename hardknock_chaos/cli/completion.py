"""The `completion` command."""

import click

from hardknock_chaos.cli.output import print_bytes

# The script sets this variable to ask for completions. Click derives the same name, and answers.
REQUEST_VARIABLE = "_HARDKNOCK_CHAOS_COMPLETE"


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script that completes commands and options in a shell.

    \b
    bash  eval "$(hardknock-chaos completion bash)"    in ~/.bashrc
    zsh   eval "$(hardknock-chaos completion zsh)"     in ~/.zshrc, after compinit
    fish  hardknock-chaos completion fish | source     in ~/.config/fish/config.fish
    """
    from click.shell_completion import BashComplete, FishComplete, ZshComplete

    writer = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}[shell]
    script = writer(context.find_root().command, {}, "hardknock-chaos", REQUEST_VARIABLE).source()
    print_bytes(script.encode())
