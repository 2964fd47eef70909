functions {
  real log_likelihood(vector x, array[] int choice, array[] int observation, array[] int stimulus, data vector pay,
                      data array[] vector input) {
    real rate = inv_logit(x[1]), sensitivity = exp(x[2]), lapse = inv_logit(x[5]);
    matrix[4, 2] value = rep_matrix(0, 4, 2);
    vector[4] cue_value = rep_vector(0, 4);
    vector[size(choice)] lead;
    for (t in 1 : size(choice)) {
      int s = stimulus[t] + 1, a = choice[t] + 1;
      real outcome = sensitivity * pay[t];
      lead[t] = value[s, 2] - value[s, 1] + x[3] + x[4] * cue_value[s];
      value[s, a] += rate * (outcome - value[s, a]);
      cue_value[s] += rate * (outcome - cue_value[s]);
    }
    return bernoulli_lpmf(choice | (1 - lapse) * inv_logit(lead) + lapse / 2);
  }
}
#include population.stan
