from yoto_core.testing import check_plugin


def test_keeps_the_contract():
    check_plugin("fone")
