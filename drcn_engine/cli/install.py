from pathlib import Path

import click

NEXT_STEPS = {
    "nuke": (
        "Restart Nuke, and find DRCN in the Nodes menu.",
        "Add this folder to NUKE_PATH on each workstation.",
        'Self-test: nuke -ti "{prefix}/drcn_plugin/drcn_selftest.py"',
    ),
    "resolve": (
        "Restart Resolve. Add DRCN on the Fusion page with Shift+Space, or use Workspace > Scripts > DRCN Clean Clip.",
        "Add this folder to the UserPaths: path map in Fusion's settings on each workstation.",
        "Self-test: Workspace > Scripts > DRCN Self-test, on the Fusion page.",
    ),
}


@click.command()
@click.argument("host", type=click.Choice(list(NEXT_STEPS), case_sensitive=False))
@click.option(
    "--prefix",
    type=click.Path(file_okay=False, path_type=Path),
    help="A studio folder to install into, in place of your own .nuke or Fusion folder.",
)
@click.option("--remove", is_flag=True, help="Take the node out again.")
def install(host: str, prefix: Path | None, remove: bool) -> None:
    """Add the DRCN node to Nuke or DaVinci Resolve."""
    from drcn_engine import hosts

    title = hosts.HOSTS[host].title
    if remove:
        removed = hosts.remove(host, prefix)
        click.echo(f"Removed the {title} node." if removed else f"The {title} node is not installed there.")
        return
    folder = hosts.install(host, prefix)
    restart, studio, selftest = NEXT_STEPS[host]
    click.echo(f"Installed the {title} node in {folder}")
    if prefix:
        click.echo(studio)
    click.echo(restart)
    click.echo(selftest.format(prefix=folder.as_posix()))
