"""`consequa-x annotate`"""

import argparse

from consequa_x.support.text import counted

EXAMPLE = "consequa-x annotate week-01 --to http://localhost:6006"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audit", metavar="AUDIT_OR_STATE", help="an audit's folder, or a state")
    parser.add_argument("--to", required=True, metavar="URL", help="the Phoenix, MLflow or Langfuse that has the spans")
    parser.add_argument("--include-details", action="store_true", help="also send why, which quotes captured values")


def run(args: argparse.Namespace) -> int:
    from consequa_x.backends.annotating import annotate
    from consequa_x.results.result import load

    done = annotate(load(args.audit), args.to, include_details=args.include_details)
    print(f"Annotated {counted(done.annotated, 'action')}.")
    if done.not_on_server:
        print(f"Left out {counted(done.not_on_server, 'action')} whose span the server does not have.")
    if done.without_span:
        print(f"Left out {counted(done.without_span, 'action')} with no span, such as a claim without a call.")
    return 0
