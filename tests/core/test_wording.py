from mulligan.core.statistics import Estimate
from mulligan.core.wording import dollars, percent


def test_a_share_is_never_rounded_to_none_or_to_all():
    shown = [percent(share) for share in (0, 0.0004, 0.125, 0.9996, 1)]
    assert shown == ["0%", "<0.1%", "12.5%", ">99.9%", "100%"]


def test_a_cost_is_never_rounded_to_nothing():
    shown = [dollars(amount) for amount in (0, 0.00003, 0.01234, 0.5, 1200.004)]
    assert shown == ["$0.00", "$0.00003", "$0.0123", "$0.50", "$1,200.00"]


def test_an_estimate_is_never_rounded_to_all():
    share = Estimate(value=0.996, low=0.98, high=0.9999)
    assert share.as_share() == "99.6% (98% to >99.9%)"
    assert share.with_count(249) == "249 (99.6%, 98% to >99.9%)"
