import pytest

from bot.web.charts import Chart


@pytest.mark.parametrize(("tallest", "top"), [(0, 2), (0.09, 0.1), (0.7, 0.8), (0.9, 2), (1, 2), (2.5, 4), (9, 10)])
def test_every_chart_has_a_round_top(tallest, top):
    assert Chart("Spend", ["spend"], {"1 Jan": [tallest]}, str).top == pytest.approx(top)
