"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option


def out_option(metavar: str, help: str) -> Any:
    return Option("--out", "-o", metavar=metavar, help=help)


ModelFile = Annotated[Path, Argument(metavar="MODEL", help="command.model")]
Targets = Annotated[list[str], Option("--target", "-t", metavar="COLUMN", help="command.target")]
Out = Annotated[Path | None, out_option("FILE", "command.out")]
TableOut = Annotated[Path | None, out_option("FILE", "command.table_out")]
TreeNumber = Annotated[int | None, Option("--tree", metavar="N", help="command.tree")]
Settings = Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="command.set")]
Ignored = Annotated[list[str] | None, Option(metavar="COLUMN", help="fit.ignore_help")]
Kept = Annotated[list[str] | None, Option(metavar="COLUMN", help="fit.keep_help")]
Orders = Annotated[
    list[str] | None, Option("--order", metavar="COLUMN=LOW,…,HIGH", help="fit.order_help")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="cluster.scheduler_help")]

DataPath = Annotated[Path, Argument(metavar="DATA", help="command.data")]
Language = Annotated[Literal["en", "ja"] | None, Option("--lang", help="command.lang")]

# The keyword arguments of `read_table`, as options.
READING = {
    "sheet": Annotated[str | None, Option(metavar="NAME", help="command.sheet")],
    "encoding": Annotated[str | None, Option(metavar="NAME", help="command.encoding")],
    "separator": Annotated[str | None, Option(metavar="MARK", help="command.separator")],
    "header_row": Annotated[int | None, Option(metavar="N", help="command.header_row")],
    "decimal": Annotated[Literal["point", "comma"] | None, Option(help="command.decimal")],
    "dates": Annotated[Literal["ymd", "dmy", "mdy"] | None, Option(help="command.dates")],
    "times": Annotated[Literal["h:mm", "m:ss"] | None, Option(help="command.times")],
    "blank": Annotated[list[str] | None, Option(metavar="WORD", help="command.blank")],
    "text": Annotated[list[str] | None, Option(metavar="COLUMN", help="command.text")],
    "all_rows": Annotated[bool | None, Option("--all-rows", help="command.all_rows")],
}
