"""The options that name a model to read the agent's claims."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from consequa_x.errors import ValidationError

if TYPE_CHECKING:
    from consequa_x.auditing.claims.questions import ClaimReader


def add_claim_reader(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("a model that reads claims, in place of the built-in reader")
    group.add_argument("--claim-endpoint", metavar="URL", help="an OpenAI-compatible server; it gets the agent's words")
    group.add_argument("--claim-model", metavar="NAME", help="the model to ask")
    group.add_argument("--claim-key-env", metavar="NAME", help="the environment variable that holds the server's key")
    group.add_argument("--claim-cache", type=Path, metavar="FILE", help="for its answers (default: your cache folder)")


def claim_reader(args: argparse.Namespace) -> "ClaimReader | None":
    if not (args.claim_endpoint or args.claim_model or args.claim_key_env or args.claim_cache):
        return None
    if not (args.claim_endpoint and args.claim_model):
        raise ValidationError("A model that reads claims needs both --claim-endpoint and --claim-model.")
    if args.claim_key_env and args.claim_key_env not in os.environ:
        raise ValidationError("The environment variable that --claim-key-env names is not set.")
    from consequa_x.auditing.claims.endpoint import EndpointClaimReader

    key = os.environ.get(args.claim_key_env or "")
    return EndpointClaimReader(args.claim_endpoint, args.claim_model, api_key=key, cache=args.claim_cache)
