from mulligan.core.wording import percent


def test_a_share_is_never_rounded_to_none_or_to_all():
    shown = [percent(share) for share in (0, 0.0004, 0.125, 0.9996, 1)]
    assert shown == ["0.0%", "<0.1%", "12.5%", ">99.9%", "100.0%"]
