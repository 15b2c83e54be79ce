"""What a command tells its user when it carries on from an earlier run."""

from pathlib import Path

from drivewm.core.progress import say


def say_reused(count: int, what: str, folder: Path) -> None:
    """No hash sees all that an agent depends on, so only the user knows whether earlier work still holds."""
    if count:
        say(f"reusing {count} {what} from an earlier run in {folder}; if the agent has changed, pass --restart")
