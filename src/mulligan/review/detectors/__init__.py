"""The detectors that `review` runs without a model."""

from mulligan.review.detector import Detector
from mulligan.review.detectors.calls import InvalidArguments, Loop, RawToolSyntax, UnknownTool
from mulligan.review.detectors.inaction import HandOff, NoLookup
from mulligan.review.detectors.invented_identifier import InventedIdentifier
from mulligan.review.detectors.missing_consent import MissingConsent
from mulligan.review.detectors.replies import FalseSuccess, IgnoredError, UnansweredQuestion
from mulligan.review.detectors.unsourced_value import UnsourcedValue
from mulligan.review.detectors.writes import BlockingWrite, FailedWrite, RepeatedWrite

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
