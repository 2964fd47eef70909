functions {
  real log_likelihood(vector x, array[] int choice, array[] int observation, array[] int stimulus, data vector pay,
                      data array[] vector input) {
    vector[2] rate = inv_logit([x[2], x[1]]');
    vector[6] value = rep_vector(0.5, 6);
    vector[size(choice)] lead;
    for (t in 1 : size(choice)) {
      int first = stimulus[t] %/% 10, second = stimulus[t] % 10, chosen = choice[t] ? first : second;
      lead[t] = value[first] - value[second];
      if (observation[t] >= 0) value[chosen] += rate[observation[t] + 1] * (observation[t] - value[chosen]);
    }
    return bernoulli_logit_lpmf(choice | exp(x[3]) * lead);
  }
}
#include population.stan
