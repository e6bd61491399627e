"""The Gaussian process behind the `bo` selector."""

import gpytorch
import torch
from gpytorch.priors import GammaPrior, LogNormalPrior

from yoto_core import Floats

# The variance of a candidate about what its traits predict: two with the same traits may still differ.
_OWN_VARIANCE = 0.1


class _TraitModel(gpytorch.models.ExactGP):  # type: ignore[misc]
    def __init__(self, features: torch.Tensor, scores: torch.Tensor, noise: torch.Tensor) -> None:
        super().__init__(features, scores, gpytorch.likelihoods.FixedNoiseGaussianLikelihood(noise))
        matern = gpytorch.kernels.MaternKernel(
            ard_num_dims=features.shape[1], lengthscale_prior=LogNormalPrior(0.7, 1.0)
        )
        matern.lengthscale = 2.0
        self.kernel = gpytorch.kernels.ScaleKernel(matern, outputscale_prior=GammaPrior(2.0, 1.0))

    def forward(self, features: torch.Tensor) -> gpytorch.distributions.MultivariateNormal:
        return gpytorch.distributions.MultivariateNormal(features.new_zeros(len(features)), self.kernel(features))


@torch.enable_grad()
def posterior(features: Floats, scores: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance of the candidates' true standardised scores, given noisy ones."""
    x, y, variance = (torch.as_tensor(array, dtype=torch.float64) for array in (features, scores, noise))
    model = _TraitModel(x, y, variance + _OWN_VARIANCE).double()
    evidence = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
    for _ in range(40):
        optimizer.zero_grad()
        (-evidence(model(x), y)).backward()
        optimizer.step()
    prior = model.kernel(x).to_dense().detach() + _OWN_VARIANCE * torch.eye(len(x), dtype=torch.float64)
    gain = torch.linalg.solve(prior + torch.diag(variance), prior).T
    covariance = prior - gain @ prior
    return (gain @ y).numpy(), ((covariance + covariance.T) / 2).numpy()
