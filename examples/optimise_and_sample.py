"""Drives an optimiser and a sampler with the likelihood of a million rows, read only once."""

import numpy as np
from scipy import optimize

import gramfit as gf

rng = np.random.default_rng(0)
X = rng.normal(size=(1_000_000, 3))
moments = gf.moments(X, 1 + X @ [2, -1, 0.5] + 0.7 * rng.normal(size=len(X)))

# A point is the parameters and then log(sigma), which is free to take any value.
found = optimize.minimize(
    lambda point: -moments.log_likelihood(point[:-1], log_sigma=point[-1]),
    np.zeros(5),
    jac=lambda point: -moments.gradient(point[:-1], log_sigma=point[-1]),
    hess=lambda point: -moments.hessian(point[:-1], log_sigma=point[-1]),
    method="trust-exact",
)
fit = moments.fit()
print("optimiser  ", found.x[:-1].round(5), np.exp(found.x[-1]).round(5))
print("closed form", fit.params.round(5), round(fit.sigma, 5))

# Metropolis under flat priors. One call evaluates all the chains.
step = np.linalg.cholesky(np.linalg.inv(found.hess))
chains = np.tile(found.x, (200, 1))
heights = moments.log_likelihood(chains[:, :-1], log_sigma=chains[:, -1])
draws = []
for _ in range(1000):
    proposals = chains + rng.normal(size=chains.shape) @ step.T
    proposed = moments.log_likelihood(proposals[:, :-1], log_sigma=proposals[:, -1])
    accepted = np.log(rng.random(len(chains))) < proposed - heights
    chains[accepted], heights[accepted] = proposals[accepted], proposed[accepted]
    draws.append(chains[:, :-1].copy())
print("posterior deviations", np.concatenate(draws[100:]).std(axis=0).round(5))
print("standard errors     ", fit.std_errors.round(5))
