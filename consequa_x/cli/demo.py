"""`consequa-x demo`"""

import argparse
from itertools import count
from pathlib import Path

from consequa_x.support.files import new_folder
from consequa_x.support.text import printable

EXAMPLE = "consequa-x demo --output my-demo"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", type=Path, metavar="DIR", help="a new or empty folder (default: consequa-demo)")


def run(args: argparse.Namespace) -> int:
    from consequa_x.demo.scenarios import write_scenarios
    from consequa_x.demo.shop import write_shop
    from consequa_x.results.auditing import audit
    from consequa_x.results.digest import digest, whereabouts

    output: Path = args.output or _first_free_name()
    with new_folder(output) as folder:
        write_scenarios(folder)
        write_shop(folder / "shop")
        result = audit(folder / "shop" / "logs", folder / "shop" / "contracts.yaml")
        result.save(folder / "audit", include_details=True)  # The shop is invented, so there is nothing to hide.
    made = printable(f"Generated a shop, and a week of its agent's logs, in {output / 'shop'}.")
    print(made, digest(result), whereabouts(output / "audit"), sep="\n\n")
    return 0


def _first_free_name() -> Path:
    names = (Path("consequa-demo" if number == 1 else f"consequa-demo-{number}") for number in count(1))
    return next(name for name in names if not name.exists())
