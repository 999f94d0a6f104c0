"""The detectors that `review` runs without a model."""

from mulligan.review.detector import Detector
from mulligan.review.detectors.blocking_write import BlockingWrite
from mulligan.review.detectors.failed_write import FailedWrite
from mulligan.review.detectors.false_success import FalseSuccess
from mulligan.review.detectors.hand_off import HandOff
from mulligan.review.detectors.ignored_error import IgnoredError
from mulligan.review.detectors.invalid_arguments import InvalidArguments
from mulligan.review.detectors.invented_identifier import InventedIdentifier
from mulligan.review.detectors.loop import Loop
from mulligan.review.detectors.missing_consent import MissingConsent
from mulligan.review.detectors.no_lookup import NoLookup
from mulligan.review.detectors.raw_tool_syntax import RawToolSyntax
from mulligan.review.detectors.repeated_write import RepeatedWrite
from mulligan.review.detectors.unanswered_question import UnansweredQuestion
from mulligan.review.detectors.unknown_tool import UnknownTool
from mulligan.review.detectors.unsourced_value import UnsourcedValue

BUILT_IN: tuple[Detector, ...] = (
    InventedIdentifier(),
    MissingConsent(),
    FailedWrite(),
    Loop(),
    UnknownTool(),
    InvalidArguments(),
    UnsourcedValue(),
    FalseSuccess(),
    IgnoredError(),
    RepeatedWrite(),
    RawToolSyntax(),
    BlockingWrite(),
    NoLookup(),
    UnansweredQuestion(),
    HandOff(),
)
