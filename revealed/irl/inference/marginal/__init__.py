"""The Laplace method, for a model with too many shared terms to sample: a mixed logit.

It is a generalised linear mixed model, fitted as lme4 and TMB fit one. Each person is a ``Logit`` (``agents.logit``,
equation (1)). The utilities ``u = X θ`` are linear in the shared terms, which are the fixed effects. A person's taste
``v`` is the random effect, drawn from a population with parameters ``φ``. The fit maximises

    Σ_i log ∫ p(person i's choices | v, θ) p(v | φ) dv  +  log p(θ) + log p(φ).                     (2)

docs/browsing.md, "The estimator", describes the whole. From the inside out:

    population     p(v | φ), and the prior of φ
    laplace        the inner problem: each person's conditional mode, and importance draws about it
    predictor      the linear predictor X θ
    likelihood     the sum in (2), with its gradient
    widths         the prior of θ, learned by empirical Bayes
    curvature      a block-diagonal information matrix: the preconditioner, and the REML correction
    mode           the outer problem: the maximum of (2)
    uncertainty    the normal approximation at that maximum
    people         each person's posterior at that maximum, for predictions
    shares         and for estimates with intervals
"""
