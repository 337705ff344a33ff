"""`kigi warmup`: compile every kernel now, as for a container image."""

from kigi.cli.output import note

HELP = "command.warmup"


def command() -> None:
    from kigi.estimators.warmup import warmup

    note("command.warming_up")
    warmup()
    note("command.warmed_up")
