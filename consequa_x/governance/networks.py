"""Agents as a network: workflows that start one another by their events."""

from collections import deque
from dataclasses import dataclass
from typing import Unpack

from consequa_x.errors import ConsequaError
from consequa_x.governance.artifacts import Artifact, Source, listed
from consequa_x.governance.capabilities import load_catalog
from consequa_x.governance.model import Model
from consequa_x.governance.policies import Policy
from consequa_x.governance.running import GovernedRun, RunOptions
from consequa_x.governance.running.runtime import run_machine
from consequa_x.governance.workflows import Machine, Workflow
from consequa_x.records import Payload
from consequa_x.support.text import counted, suggestion

DEFAULT_MAX_CHAIN = 8


class Network(Artifact):
    """Agents, each a workflow under its own policy and a shared one, with the events that start it."""

    kind = "network"


@dataclass(frozen=True)
class ChainedRun:
    """One run in a chain, and what started it."""

    agent: str
    event: str | None
    parent_run_id: str | None
    run: GovernedRun


@dataclass(frozen=True)
class Chain:
    """The runs that one start set off, in order."""

    links: tuple[ChainedRun, ...]
    status: str
    """satisfied; the status of the run that stopped the chain; or unknown, if the bound did."""
    reason: str

    @property
    def success(self) -> bool:
        """Did every run hold, and the chain end by itself?"""
        return self.status == "satisfied"

    def to_dict(self) -> Payload:
        """As JSON values."""
        runs = [vars(link) | {"status": link.run.status, "run": link.run.to_dict()} for link in self.links]
        return {"success": self.success, "status": self.status, "reason": self.reason, "runs": runs}


def run_network(network: Source | Network, start: str, **options: Unpack[RunOptions]) -> Chain:
    """Run the agent `start`, then each agent that an emitted event starts, up to the network's `max_chain` runs.

    The keys of the shared policy carry over from run to run, so its rules hold across agents. Each run is verified
    from the state that it starts in, and takes the inputs and outputs of the run that started it.
    """
    network = Network.load(network)
    shared = Policy.load(network.folder / network.value["shared_policy"])
    agents, bound = network.value["agents"], network.value.get("max_chain", DEFAULT_MAX_CHAIN)
    if start not in agents:
        raise network.fault(("agents",), f"there is no agent '{start}'.{suggestion(start, agents)}")
    machines = {name: _machine(network, entry, shared) for name, entry in agents.items()}
    _check_wiring(network, machines, options)

    links: list[ChainedRun] = []
    carried: Payload = {}
    waiting: deque[tuple[str, str | None, str | None, Payload]] = deque(
        [(start, None, None, dict(options.get("inputs", {})))]
    )
    while waiting:
        agent, event, parent, inputs = waiting.popleft()
        if len(links) >= bound:
            return Chain(
                tuple(links), "unknown", f"The chain reached its bound of {counted(bound, 'run')} before '{agent}'."
            )
        machine = machines[agent]
        machine.model.start = machine.model.state_of(carried)
        origin = {"agent": agent, "started_by": event, "parent_run_id": parent, "initial_state": carried}
        try:
            run = run_machine(machine, options | {"inputs": inputs}, origin)
        except ConsequaError as error:
            if not links:
                raise
            return Chain(tuple(links), "refused", f"The chain stopped before '{agent}'. {error}")
        links.append(ChainedRun(agent, event, parent, run))
        if not run.success or run.execution_trace is None:
            why = run.report.value["evidence"][0] if run.report else run.verification.reason
            return Chain(tuple(links), run.status, f"The chain stopped at '{agent}'. {why}")
        trace = run.execution_trace
        carried = {name: trace.value["state_snapshot"][name] for name in shared.keys}
        for emitted in (entry["event"] for entry in trace.value["entries"] if entry["event"]):
            started = (name for name, entry in agents.items() if emitted in listed(entry.get("started_by", [])))
            waiting += [(name, emitted, trace.id, run.values) for name in started]
    return Chain(tuple(links), "satisfied", f"The chain ended after {counted(len(links), 'run')}.")


def _machine(network: Network, agent: Payload, shared: Policy) -> Machine:
    folder = network.folder
    workflow = Workflow.load(folder / agent["workflow"])
    catalog = load_catalog([folder / path for path in listed(agent["capabilities"])])
    # Agents may share a catalog, in which the others' capabilities speak of keys that this policy lacks.
    used = {step["capability_id"] for step in workflow.value["steps"]}
    own = {name: each for name, each in catalog.items() if name in used} if used <= catalog.keys() else catalog
    return Machine(workflow, Model([Policy.load(folder / agent["policy"]), shared], own))


def _check_wiring(network: Network, machines: dict[str, Machine], options: RunOptions) -> None:
    from consequa_x.governance.running.bindings import bound_function  # Loads the recorder.

    steps = [step for machine in machines.values() for step in machine.steps.values()]
    events = {event for step in steps for event in step.capability.events}
    for name, agent in network.value["agents"].items():
        for event in listed(agent.get("started_by", [])):
            if event not in events:
                raise network.fault(
                    ("agents", name, "started_by"), f"no agent emits '{event}'.{suggestion(event, events)}"
                )
    for step in () if options.get("simulate") else steps:
        bound_function(step.capability)
