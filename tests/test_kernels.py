import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from models import SHAPE
from yoto_core import Layout
from yoto_core.config.target import SIZES
from yoto_core.model import attention, newton_schulz
from yoto_core.model.flops import muon_flops
from yoto_core.model.llama import Llama


@pytest.mark.parametrize("decay", [0, 1, 4])
@pytest.mark.parametrize(("short", "long"), [(136, 136), (136, 400), (24, 64)])
def test_muons_iterations_map_each_singular_value_and_cost_what_is_counted(short, long, decay):
    torch.manual_seed(0)
    left, right = (torch.linalg.qr(torch.randn(size, short).double()).Q for size in (short, long))
    values = torch.arange(1, short + 1).double() ** -decay
    matrix = (left * values @ right.T).float()
    with FlopCounterMode(display=False) as counter:
        (found,) = newton_schulz.orthogonalized(matrix[None], bf16=False)
    assert counter.get_total_flops() == newton_schulz.flops(short, long, bf16=False, on_cpu=True)
    values /= values.norm()
    for _ in range(5):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    expected = left * values @ right.T
    assert (found - expected).norm() < 3e-3 * expected.norm()


def test_muons_products_at_10m_are_half_the_plain_ones():
    with torch.device("meta"):
        matrices = Llama(SIZES["10M"]).hidden_matrices()
    assert 2 * muon_flops(matrices, bf16=False, on_cpu=True) < muon_flops(matrices, bf16=False, on_cpu=False)


def test_fused_attention_equals_the_plain_products(monkeypatch):
    torch.manual_seed(0)
    llama, x, upstream = Llama(SHAPE), torch.randn(2, 60, SHAPE.width, requires_grad=True), torch.randn(40, SHAPE.width)
    for parameter in llama.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    positions = torch.arange(60).repeat(2, 1)

    def states_and_gradients():
        states = llama.states_at(x, Layout(positions, positions // 25), 3 * torch.arange(40))
        return states, torch.autograd.grad(states, [x, *llama.parameters()], upstream)

    fused = states_and_gradients()
    monkeypatch.setitem(attention._SHORT_SEQUENCE, torch.float32, 60)
    torch.testing.assert_close(fused, states_and_gradients(), rtol=1e-4, atol=1e-4)
