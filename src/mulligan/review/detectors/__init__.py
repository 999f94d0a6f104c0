"""The detectors that `review` runs without a model."""

from mulligan.review.detector import Detector
from mulligan.review.detectors.failed_write import FailedWrite
from mulligan.review.detectors.invented_identifier import InventedIdentifier
from mulligan.review.detectors.loop import Loop
from mulligan.review.detectors.missing_consent import MissingConsent

BUILT_IN: tuple[Detector, ...] = (InventedIdentifier(), MissingConsent(), FailedWrite(), Loop())
