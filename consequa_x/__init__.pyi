from consequa_x.auditing.claims.endpoint import EndpointClaimReader as EndpointClaimReader
from consequa_x.auditing.claims.questions import ClaimQuestion as ClaimQuestion
from consequa_x.backends.annotating import annotate as annotate
from consequa_x.capture import (
    ActionCapture as ActionCapture,
    Attempt as Attempt,
    RetryOutcome as RetryOutcome,
    TraceRecorder as TraceRecorder,
    apoll_readback as apoll_readback,
    asafe_retry as asafe_retry,
    capture_tool as capture_tool,
    poll_readback as poll_readback,
    safe_retry as safe_retry,
)
from consequa_x.errors import (
    ConsequaError as ConsequaError,
    ConsequaTypeError as ConsequaTypeError,
    ContractError as ContractError,
    InsufficientEvidenceError as InsufficientEvidenceError,
    MissingExtraError as MissingExtraError,
    PolicyError as PolicyError,
    ReceiptError as ReceiptError,
    RecorderError as RecorderError,
    SchemaVersionError as SchemaVersionError,
    ValidationError as ValidationError,
)
from consequa_x.explanation import (
    CORE_DIAGNOSES as CORE_DIAGNOSES,
    ActionExplanation as ActionExplanation,
    Diagnosis as Diagnosis,
    RetryDecision as RetryDecision,
    Severity as Severity,
    TraceExplanation as TraceExplanation,
    explain as explain,
    retry_advice as retry_advice,
)
from consequa_x.explanation.comparison import ActionChange as ActionChange, Comparison as Comparison, compare as compare
from consequa_x.explanation.graph import ConsequenceGraph as ConsequenceGraph, build_graph as build_graph
from consequa_x.explanation.summary import Summary as Summary, summarize as summarize
from consequa_x.guarding.contracts import Contracts as Contracts, load_contracts as load_contracts
from consequa_x.guarding.memory import Withheld as Withheld
from consequa_x.records import (
    Action as Action,
    AgentAssessment as AgentAssessment,
    AssessmentStatus as AssessmentStatus,
    Event as Event,
    EventType as EventType,
    Evidence as Evidence,
    Finding as Finding,
    FrozenDict as FrozenDict,
    FrozenList as FrozenList,
    Observation as Observation,
    OriginStatus as OriginStatus,
    OutcomeContract as OutcomeContract,
    ResponseStatus as ResponseStatus,
    RetryAdvice as RetryAdvice,
    TimeBase as TimeBase,
    ToolResponse as ToolResponse,
    Trace as Trace,
    VerificationResult as VerificationResult,
    VerificationStatus as VerificationStatus,
    thaw as thaw,
)
from consequa_x.records.store import TraceStore as TraceStore
from consequa_x.results.auditing import audit as audit
from consequa_x.results.checking import check as check
from consequa_x.results.result import AuditResult as AuditResult, load as load
from consequa_x.verification import (
    AttemptNote as AttemptNote,
    CompositeVerifier as CompositeVerifier,
    Context as Context,
    RecordVerifier as RecordVerifier,
    RefundVerifier as RefundVerifier,
    Verifier as Verifier,
    all_of as all_of,
    any_of as any_of,
    averify as averify,
    contract_parts as contract_parts,
    verify as verify,
)
from consequa_x.verification.migration import MigrationReport as MigrationReport, migrate_trace as migrate_trace
from consequa_x.version import __version__ as __version__
from consequa_x.views.report import render_report as render_report
