"""`consequa-x blame`"""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from consequa_x.errors import ValidationError
from consequa_x.support.files import read_document, reading, require_vacant
from consequa_x.support.jsontext import pretty_json
from consequa_x.support.text import counted, printable, shortened

if TYPE_CHECKING:
    from consequa_x.blames import Blame
    from consequa_x.research import WhatIf
    from consequa_x.results.result import AuditResult

EXAMPLE = """consequa-x blame week-01 A83 --endpoint http://127.0.0.1:8080/v1 --model my-model --context
  consequa-x blame logs/ --contracts contracts.yaml --run conv-083 --endpoint URL --model M --prompt new.txt"""

API_KEY = "CONSEQUA_X_API_KEY"
_MOST_ITEMS = 8


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="LOG", help="log files or folders; or an audit's folder and an alias"
    )
    parser.add_argument("--contracts", type=Path, metavar="FILE", help="the contracts file, for logs")
    parser.add_argument("--run", "--id", dest="name", metavar="ID", help="a run, for its worst finding; or an alias")
    parser.add_argument("--endpoint", required=True, metavar="URL", help=f"OpenAI-compatible. Its key: ${API_KEY}")
    parser.add_argument("--model", required=True, metavar="M", help="the model that the agent ran on")
    parser.add_argument("--max-calls", type=int, default=400, metavar="N", help="of the model (default: 400)")
    question = parser.add_mutually_exclusive_group()
    question.add_argument("--context", action="store_true", help="also find the sentence or tool result behind it")
    question.add_argument(
        "--prompt", type=Path, metavar="FILE", help="instead, try this system prompt on all such runs"
    )
    parser.add_argument("--method", choices=["pivot", "shapley"], default="pivot", help="default: pivot")
    parser.add_argument(
        "--reads", metavar="MODULE:FUNCTION", help="function(tool, arguments), for reads that the log lacks"
    )
    parser.add_argument("--temperature", type=float, metavar="T", help="default: the server's")
    parser.add_argument("--max-tokens", type=int, metavar="N", help="for each reply (default: the server's)")
    parser.add_argument("--workers", type=int, default=4, metavar="N", help="calls under way at once (default: 4)")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    parser.add_argument("--journal", type=Path, metavar="FILE", help="keep the answers here, also once it has finished")
    parser.add_argument("--log-format", metavar="NAME", help="default: recognised from the content")
    parser.add_argument("--output", type=Path, metavar="DIR", help="for logs: keep the audit, with the estimates")
    parser.add_argument("--format", choices=["text", "json"], default="text")


def run(args: argparse.Namespace) -> int:
    """Exit 1: the logged decisions do not replay to the logged verdict."""
    from consequa_x.research import ChatModel

    paths, name = _paths_and_name(args)
    settings = {"temperature": args.temperature, "max_tokens": args.max_tokens, "api_key": os.environ.get(API_KEY)}
    model = ChatModel(args.endpoint, args.model, **settings)
    prompt = args.prompt and _text_of(args.prompt)
    options = {"max_calls": args.max_calls, "seed": args.seed, "workers": args.workers, "announce": _tell}
    options |= {"reads": args.reads and _function(args.reads), "on_call": _progress(args.max_calls)}
    if args.output:
        require_vacant(args.output)
    result = _audit_of(paths, args)
    found: Blame | WhatIf
    with _journal(args, [model.identity, name, prompt, *map(os.path.abspath, paths)]) as journal:
        if prompt is None:
            found = result.replay(name, model, context=args.context, method=args.method, journal=journal, **options)
            lines, status = _blame_lines(found), int(not found.faithful)
        else:
            found = result.what_if(name, model, prompt, journal=journal, **options)
            lines, status = found.conclusions(), 0
        print(pretty_json(found.to_dict()) if args.format == "json" else _text(found, lines))
    if args.output:
        result.save(args.output)
    elif not args.contracts and prompt is None and result.blames[found.alias].steps:
        _keep(result, found.alias, Path(paths[0]))
    return status


def _paths_and_name(args: argparse.Namespace) -> tuple[list[str], str]:
    from consequa_x.research.logged.scene import ALIAS

    *paths, last = args.paths
    if args.name:
        return args.paths, args.name
    if paths and ALIAS.fullmatch(last) and not Path(last).exists():
        return paths, last.upper()
    raise ValidationError("Say which finding to replay: give its alias, such as A17, or --run ID.")


def _audit_of(paths: list[str], args: argparse.Namespace) -> "AuditResult":
    from consequa_x.records.audit_store import STORE
    from consequa_x.results.auditing import audit
    from consequa_x.results.result import load

    if args.contracts:
        return audit(paths, args.contracts, log_format=args.log_format)
    if Path(paths[0]).exists() and (len(paths) > 1 or not Path(paths[0], STORE).is_dir()):
        raise ValidationError(f"{paths[0]} is no audit's folder that can be replayed. For logs, add --contracts FILE.")
    return load(paths[0])


def _keep(result: "AuditResult", alias: str, folder: Path) -> None:
    from consequa_x.blames import save_blames

    try:
        save_blames([result.blames[alias]], folder)
    except (OSError, ValidationError) as error:
        _tell(f"The estimates could not be kept in {folder}: {error}")
    else:
        _tell(f"Kept in {folder}, whose notebooks now show them on {alias}.")


@contextmanager
def _journal(args: argparse.Namespace, about: list[Any]) -> Iterator[Path]:
    """Unless one is named, it lasts until the study is done: tomorrow another model may answer to this name."""
    if args.journal:
        yield args.journal
        return
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "consequa-x")
    path = folder / f"blame-{sha256(repr([args.endpoint, *about]).encode()).hexdigest()[:24]}.jsonl"
    with reading(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if path.exists() and (answers := read_document(path).count(b"\n") - 1) > 0:
        _tell(f"Resuming: {counted(answers, 'answer')} from before will not be asked for again.")
    try:
        yield path
    except BaseException:
        if path.exists() and read_document(path).count(b"\n") <= 1:
            path.unlink()
        raise
    path.unlink(missing_ok=True)


def _function(name: str) -> Callable[..., Any]:
    from pkgutil import resolve_name

    sys.path.append(os.getcwd())  # noqa: PTH109
    try:
        function = resolve_name(name.replace(".py:", ":"))
    except Exception as error:
        raise ValidationError(f"--reads {name}: {type(error).__name__}: {error}. Give MODULE:FUNCTION.") from None
    if not callable(function):
        raise ValidationError(f"--reads {name} is not a function. Give MODULE:FUNCTION.")
    return function  # type: ignore[no-any-return]


def _text_of(path: Path) -> str:
    try:
        return read_document(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValidationError(f"{path} is not UTF-8 text. Save it as that.") from None


def _tell(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def _progress(max_calls: int) -> Callable[[int], None] | None:
    """A terminal has a bar instead."""

    def tell(calls: int) -> None:
        if calls % max(max_calls // 5, 1) == 0:
            _tell(f"{calls:,} of {counted(max_calls, 'call')}")

    return None if sys.stderr.isatty() else tell


def _text(found: "Blame | WhatIf", lines: list[str]) -> str:
    from consequa_x.explanation import CORE_DIAGNOSES

    endings = ", ".join(f"{count:,} {status}" for status, count in found.draws.items() if count)
    spent = [f"Spent {found.calls:,} of {counted(found.max_calls, 'call')}. Replays: {endings}."] * bool(found.calls)
    problems = [f"  {counted(count, 'time')}: {problem}" for problem, count in found.problems.items()]
    title = f"{found.alias}, {found.tool}: {CORE_DIAGNOSES.get(found.cause, found.cause)}"
    return "\n".join(map(printable, [title, "", *lines, "", *spent, *problems, *found.notes])).rstrip()


def _blame_lines(found: "Blame") -> list[str]:
    lines = [*found.conclusions(details=True), *(f"  {each}" for each in found.differences)]
    for estimates in filter(None, (found.steps, found.context[:_MOST_ITEMS])):
        width = max(len(each.name) for each in estimates)
        lines += ["", f"  {'':<{width}}  effect  95% interval    pairs"]
        for each in estimates:
            figures = f"{each.effect:+6.2f}  {each.low:+.2f} to {each.high:+.2f}" if each.worlds else "not tried"
            lines.append(f"  {each.name:<{width}}  {figures:<22}  {each.worlds:>5}  {shortened(each.text, 60)}")
    return lines
