"""The Laplace method, for a model with too many shared terms to sample: a mixed logit.

It is a generalised linear mixed model, fitted as lme4 and TMB fit one. Each person is a ``Logit`` (``agents.logit``,
equation (1)). The utilities ``u = X θ`` are linear in the shared terms, which are the fixed effects. A person's taste
``v`` is the random effect, drawn from a population with parameters ``ψ``. The fit maximises

    Σ_i log ∫ p(person i's choices | v, θ) p(v | ψ) dv  +  log p(θ) + log p(ψ).                     (3)

Any effects of a person's sessions are nested in ``v``, and ``agents.logit``'s filter, equation (2), takes them out of
the likelihood. Their spread is one of the population's parameters.

docs/browsing.md, "The estimator", describes the whole. From the inside out:

    population     p(v | ψ), and the prior of ψ
    laplace        the inner problem: each person's conditional mode, and importance draws about it
    predictor      the linear predictor X θ
    likelihood     the sum in (3), with its gradient
    dynamics       with hidden intents, the parameters of their switching and of leaving
    intents        and the sum in (3) with the forward pass inside it
    widths         the prior of θ, learned by empirical Bayes
    curvature      a block-diagonal information matrix: the preconditioner, and the REML correction
    mode           the outer problem: the maximum of (3)
    uncertainty    the normal approximation at that maximum
    people         each person's posterior at that maximum, for predictions
    shares         and for estimates with intervals
"""
