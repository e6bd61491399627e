import pytest

from yoto_core.testing import check_plugin


@pytest.mark.parametrize("name", ["series", "forecast", "bins:64", "bins:64:quantile"])
def test_keeps_the_contract(name):
    check_plugin(name)
