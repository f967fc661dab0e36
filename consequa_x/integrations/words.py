"""Recording what the agent says, and the claims in it, as an audit would read them."""

from collections.abc import Iterable
from threading import RLock
from typing import TYPE_CHECKING, Any

from consequa_x.auditing.claims.dialogue import Dialogue
from consequa_x.auditing.claims.parties import MadeCall, Told, Tools, no_call_id
from consequa_x.auditing.claims.rules import ClaimRules
from consequa_x.auditing.claims.sentences import sentence_at
from consequa_x.capture import ActionCapture, TraceRecorder
from consequa_x.records import OutcomeContract

if TYPE_CHECKING:
    from consequa_x.auditing.contracts import Contracts


class Conversation:
    """Safe to share between threads. With no contracts file, a tool is known from its first recorded call on."""

    def __init__(self, recorder: TraceRecorder, contracts: "Contracts | None") -> None:
        self._recorder = recorder
        self._tools = Tools({tool.name: tool.claims for tool in contracts.tools.values()} if contracts else {})
        self._dialogue = Dialogue(self._tools)
        self._request: tuple[str, int] | None = None
        """What the user said last, and when. It is recorded only as evidence for a claim with no call."""
        self._latest: dict[str, MadeCall] = {}
        """By action: its last call."""
        self._lock = RLock()

    def heard(self, text: str) -> None:
        with self._lock:
            self._request = text, self._recorder.now()
            self._dialogue.heard(text)

    def called(self, tool: str, arguments: Any, capture: ActionCapture | None, result: Any = None) -> None:
        """A call with no capture has no contract, and may still be what the agent speaks of."""
        with self._lock:
            call = MadeCall(tool, arguments, result, succeeded=capture is None, key=capture)
            if capture:
                self._tools.add(tool, ClaimRules())
                before = self._latest.get(capture.action_id)
                call.succeeded, self._latest[capture.action_id] = bool(before and before.succeeded), call
            self._dialogue.called(call)

    def answered(self, action_id: str, succeeded: bool, result: Any) -> None:
        with self._lock:
            if call := self._latest.get(action_id):
                call.succeeded, call.result = call.succeeded or succeeded, result

    def said(self, text: str, about_to_call: Iterable[str]) -> None:
        with self._lock:
            self._recorder.decision({"text": text})
            for told in self._dialogue.said(text, about_to_call):
                if capture := told.call.key if told.call else self._action_without_a_call(told):
                    capture._read_claim(
                        told.status,
                        sentence_at(text, told.words),
                        inferred=told.tool not in self._tools.with_patterns,
                        wrong_amount=told.wrong_amount,
                    )

    def _action_without_a_call(self, told: Told) -> ActionCapture:
        """No arguments say which record there should be, so nothing can verify it."""
        if self._request:
            (request, at_ms), self._request = self._request, None
            self._recorder.context("user_input", {"text": request}, at_ms)
        action_id = no_call_id(told.tool, self._recorder._state.tracks)
        contract = OutcomeContract(
            contract_id=action_id, predicate="record_present", expected={}, deadline_ms=self._recorder.now()
        )
        return self._recorder.register(action_id, told.tool, {}, contract)
