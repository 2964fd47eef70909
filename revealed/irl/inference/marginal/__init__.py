"""The engine's method for many shared terms: a mixed logit, fitted at the mode of its marginal posterior.

Each person is a ``Logit`` model (``agents.logit``, equation (1)), whose utilities ``u_t = X_t θ`` are linear in the
shared terms and whose taste ``v`` is drawn from a population. The terms and the population's parameters ``φ`` maximise

    Σ_i log ∫ p(person i's choices | v, θ) p(v | φ) dv  +  log p(θ) + log p(φ).                     (2)

Each integral is taken by importance sampling from a Laplace approximation. docs/browsing.md, "The estimator",
describes the whole; the modules here go from the inside out:

    population            p(v | φ)
    newton, laplace       one person's posterior, and draws from it
    likelihood            the sum in (2), with its gradient
    design, curvature     X, and a cheap approximation to the Hessian of (2)
    mode, uncertainty     the maximum of (2), and draws around it
    people, shares        each person's taste at that maximum, for the engine's predictions and for intervals
"""
