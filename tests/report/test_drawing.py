from hypothesis import given
from hypothesis import strategies as st

from mulligan.core.chart import Axis, Chart, Point, Series
from mulligan.report.drawing import draw, trace
from mulligan.report.rendering import percent

figures = st.floats(-1e9, 1e9).map(lambda value: round(value, 9))


def chart(points, x=None, y=None):
    axes = {"x": x or Axis(title="x"), "y": y or Axis(title="y")}
    return Chart(title="", series=[Series(name="a", points=points)], **axes)


@given(st.lists(st.builds(Point, x=figures, y=figures, low=figures, high=figures), max_size=4))
def test_all_that_is_plotted_is_inside_the_plot(points):
    drawn = draw(chart(points))
    assert all(0 <= at <= 100 for dot in drawn.dots[0] for at in (dot.x, dot.y, *dot.whisker))
    assert 2 <= len(drawn.x.ticks) <= 7


def test_a_share_has_the_whole_axis_and_a_small_cost_keeps_its_digits():
    cost, share = Axis(title="cost", unit="dollars"), Axis(title="F1", unit="share")
    drawn = draw(chart([Point(x=0.0004, y=0.25, low=0.1, high=0.5)], cost, share))
    assert [drawn.y.text(tick) for tick in drawn.y.ticks] == ["0%", "25%", "50%", "75%", "100%"]
    [[dot]] = drawn.dots
    assert (dot.x, dot.y, dot.whisker) == (100, 75, (90, 50))
    assert dot.text == "cost $0.0004, F1 25% (10% to 50%)"


def test_a_period_without_data_is_a_gap_and_not_a_zero():
    assert trace([0.5, None, 0]) == ["0.0,0.0 0.0,0.0", "100.0,100.0 100.0,100.0"]


def test_a_share_is_never_rounded_to_none_or_all():
    shares = [None, 0, 0.0001, 0.125, 0.9999, 1]
    assert list(map(percent, shares)) == ["unknown", "0%", "<0.1%", "12.5%", ">99.9%", "100%"]


def test_every_name_has_its_label_and_only_a_sequence_is_thinned():
    names = draw(chart([Point(x=99, y=1)], Axis(title="x", categories=[*"abcdefgh"])))
    assert len(names.x.ticks) == 8 and names.x.in_two_rows
    assert names.dots[0][0].text == "x 99, y 1"
    assert draw(chart([], Axis(title="x", categories=[*"12345678"]))).x.ticks == [0, 2, 4, 6]
