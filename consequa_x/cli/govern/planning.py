"""The commands that call nothing: example, draft, validate, compose and verify."""

import argparse
import os
from pathlib import Path

from consequa_x import governance
from consequa_x.cli.exits import BAD_INPUT
from consequa_x.cli.govern import options, wording
from consequa_x.cli.govern.options import CATALOG_FILES, WORKFLOW_FILES, Commands, add_command, show
from consequa_x.errors import ValidationError
from consequa_x.support.text import printable


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "example", example, "shop")
    parser.add_argument("folder", type=Path, metavar="FOLDER")

    endpoint = "--endpoint http://127.0.0.1:8080/v1 --model local"
    parser = add_command(commands, "draft", draft, f'"Settle the complaint" {CATALOG_FILES} {endpoint}')
    parser.add_argument("text", metavar="TEXT", help="the requirement, in words")
    options.add_rules(parser)
    parser.add_argument("--endpoint", required=True, metavar="URL", help="an OpenAI-compatible server")
    parser.add_argument("--model", required=True)
    parser.add_argument("--api-key-env", metavar="NAME", help="the environment variable that holds the server's key")
    parser.add_argument("--output", type=Path, metavar="FILE", help="save the intent here, if it is OK")
    options.add_format(parser, "json")

    parser = add_command(commands, "validate", validate, f"intent.yaml {CATALOG_FILES}")
    parser.add_argument("intent", type=Path, metavar="INTENT")
    options.add_rules(parser)
    options.add_format(parser, "text")

    parser = add_command(commands, "compose", compose, f"--intent intent.yaml {CATALOG_FILES} --output plan.yaml")
    parser.add_argument("--intent", type=Path, required=True, metavar="FILE")
    options.add_rules(parser)
    parser.add_argument(
        "--modes", "--mode", default="conservative", help="conservative, aggressive, or both with a comma"
    )
    parser.add_argument("--k", type=int, default=1, metavar="N", help="plans to keep in each mode (default: 1)")
    parser.add_argument("--explain", action="store_true", help="add metrics, weights, cost terms and rejections")
    parser.add_argument("--output", type=Path, metavar="FILE", help="save the best workflow of the first mode here")
    options.add_format(parser, "json")

    parser = add_command(commands, "verify", verify, WORKFLOW_FILES)
    options.add_workflow(parser)
    parser.add_argument("--intent", type=Path, metavar="FILE", help="check this intent's goal too")
    options.add_bound(parser)
    options.add_format(parser, "text")


def example(args: argparse.Namespace) -> int:
    """Write a worked example: a refund workflow on a small shop."""
    governance.create_example(args.folder)
    print(printable(f"Wrote the example to {args.folder}. In that folder, find its double refund with:"))
    print(f"  consequa-x govern verify {WORKFLOW_FILES}")
    return 0


def draft(args: argparse.Namespace) -> int:
    """Ask a model to turn a requirement into an intent, and validate it."""
    if args.api_key_env and args.api_key_env not in os.environ:
        raise ValidationError("The environment variable that --api-key-env names is not set.")
    key = os.environ.get(args.api_key_env or "")
    drafted = governance.draft_intent(
        args.text, args.policy, args.capabilities, endpoint=args.endpoint, model=args.model, api_key=key
    )
    if args.output and drafted.validation.status == "OK":
        governance.Intent.load(drafted.intent).save(args.output)
    show(args, drafted.to_dict(), [str(drafted.intent), *wording.of_intent_check(drafted.validation)])
    return exit_status(drafted.validation)


def validate(args: argparse.Namespace) -> int:
    """Say whether an intent is legal, and whether a permitted plan meets it."""
    check = governance.validate_intent(args.intent, args.policy, args.capabilities)
    show(args, check.to_dict(), wording.of_intent_check(check))
    return exit_status(check)


def compose(args: argparse.Namespace) -> int:
    """Search for the workflows that meet an intent, and rank them."""
    composition = governance.compose(args.intent, args.policy, args.capabilities, modes=args.modes, k=args.k)
    if args.output and composition.workflow:
        composition.workflow.save(args.output)
    show(args, composition.to_dict(explain=args.explain), wording.of_composition(composition))
    return 0 if composition.candidates else 1


def verify(args: argparse.Namespace) -> int:
    """Explore every state that a workflow can reach, faults and retries included."""
    verification = governance.verify_workflow(
        args.workflow, args.policy, args.capabilities, intent=args.intent, max_states=args.max_states
    )
    show(args, verification.to_dict(), wording.of_verification(verification))
    return 0 if verification.success else 1


def exit_status(check: governance.IntentCheck) -> int:
    return {"OK": 0, "ILLEGAL": BAD_INPUT}.get(check.status, 1)
